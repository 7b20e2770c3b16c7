#pragma once

#include "aot/interface.h"
#include "cli/request.h"
#include "frontends/program.h"
#include "measure/workload.h"

// The data that `run`, `bench` and `tune` give a model.

namespace primfuse {

/// Throws UsageError unless this machine or the runner can run the request's target.
void require_runnable_target(const Request& request);

/// The file that `flag` gives each tensor, or "". A tensor goes by its own name or by its C identifier.
std::vector<std::string> files_for(const std::vector<Interface::Tensor>& tensors, const Request::Files& given,
                                   std::string_view flag, std::string_view role);
Array read_input(const Interface::Tensor& input, const std::string& file);

/// With the request's inputs and hints, and random data for the rest.
Workload workload_for(const Program& program, const Request& request);
/// ` at batch = 1, seq = 128`, or nothing for a model without dims.
std::string dims_text(const Workload& workload);

}  // namespace primfuse
