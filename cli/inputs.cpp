#include "cli/inputs.h"

#include <algorithm>

#include "aot/compile.h"
#include "aot/driver/header.h"
#include "aot/run/bind_dims.h"
#include "aot/stages.h"
#include "decomp/decompose.h"
#include "frontends/npy.h"

namespace primfuse {

void require_runnable_target(const Request& request) {
  const Target target = request.options.target;
  const Platform& platform = describe(target).platform;
  if (platform == describe(Target::host).platform || !request.options.runner.empty()) return;
  throw UsageError(
      fmt::format("this machine cannot run code for {}; name a command that can, as in --runner {}", target,
                  platform.runner.empty() ? "./run-elsewhere.sh" : platform.runner));
}

std::vector<std::string> files_for(const std::vector<Interface::Tensor>& tensors, const Request::Files& given,
                                   std::string_view flag, std::string_view role) {
  std::vector<std::string> names, identifiers;
  for (const Interface::Tensor& tensor : tensors) {
    names.push_back(tensor.name);
    identifiers.push_back(tensor.identifier);
  }

  std::vector<std::string> files(names.size());
  for (const auto& [name, file] : given) {
    size_t position = std::ranges::find(names, name) - names.begin();
    if (position == names.size()) position = std::ranges::find(identifiers, name) - identifiers.begin();
    if (position == names.size()) {
      throw UsageError(fmt::format("{} {}: the model has no such {}; it has {}", flag, name, role,
                                   names.empty() ? "none" : joined(names)));
    }
    if (!files[position].empty()) throw UsageError(fmt::format("{} gives {} twice", flag, names[position]));
    files[position] = file;
  }
  return files;
}

Array read_input(const Interface::Tensor& input, const std::string& file) {
  const Array array = read_npy(file);
  // .npy has no bf16, so it travels as f32.
  const bool stands_in = input.type.dtype == DType::bf16 && array.dtype() == DType::f32;
  return stands_in ? array.cast(DType::bf16) : array;
}

Workload workload_for(const Program& program, const Request& request) {
  check_hints(program.graph, request.options.hints);
  const Interface interface = interface_of(program.graph, request.options.name, request.options.carries);
  std::vector<std::optional<Array>> given;
  std::vector<std::string> origins = files_for(interface.inputs, request.inputs, "--input", "input");
  for (size_t i = 0; i < origins.size(); ++i) {
    given.push_back(origins[i].empty() ? std::nullopt
                                       : std::optional(read_input(interface.inputs[i], origins[i])));
    if (origins[i].empty()) origins[i] = "random data";
  }
  Workload workload = make_workload(plan_for(decompose(program.graph, program.rules), request.options), given,
                                    request.options.hints);
  bind_dims(interface, workload.inputs, origins, workload.dims);
  return workload;
}

std::string dims_text(const Workload& workload) {
  std::vector<std::string> values;
  for (const Dim& dim : workload.plan.dims)
    values.push_back(fmt::format("{} = {}", dim, evaluate(dim, workload.dims)));
  return values.empty() ? "" : " at " + joined(values);
}

}  // namespace primfuse
