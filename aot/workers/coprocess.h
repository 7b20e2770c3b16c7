#pragma once

#include <span>

#include "aot/workers/process.h"
#include "aot/workers/temporary_folder.h"

namespace primfuse {

/// A command that runs beside this process, and is talked to through its standard input and output.
class Coprocess {
 public:
  explicit Coprocess(const Command& command);
  Coprocess(const Coprocess&) = delete;
  Coprocess& operator=(const Coprocess&) = delete;
  ~Coprocess() { finish(); }

  /// Lost if the command has stopped reading. What it says may tell why.
  void write(std::span<const std::byte> bytes) const;
  /// False if its output ends first.
  bool read(std::span<std::byte> bytes) const;
  /// Ends its input, gives it a moment to tidy up, and then kills it. The output is its standard error.
  Outcome finish();

 private:
  TemporaryFolder folder_;
  int id_ = -1;
  int socket_ = -1;
};

}  // namespace primfuse
