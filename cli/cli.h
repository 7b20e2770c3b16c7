#pragma once

#include "ir/graph.h"

namespace primfuse {

class Rules;

/// A user's own C++, linked into the command.
struct Extensions {
  void (*build_graph)(Graph&) = nullptr;  ///< Takes the place of the MODEL argument.
  void (*add_rules)(Rules&) = nullptr;
};

/// The `primfuse` command; returns its exit status.
int run_cli(int argc, const char* const* argv, const Extensions& extensions = {});

}  // namespace primfuse
