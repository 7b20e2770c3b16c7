#include <algorithm>

#include "aot/bind_dims.h"
#include "aot/executable.h"
#include "cli/commands.h"
#include "frontends/npy.h"

namespace primfuse {
namespace {

/// The file for each input. An input goes by its own name or by its C identifier.
std::vector<std::string> input_files(const Interface& interface, const Request::Files& given) {
  std::vector<std::string> names, identifiers;
  for (const Interface::Tensor& input : interface.inputs) {
    names.push_back(input.name);
    identifiers.push_back(input.identifier);
  }

  std::vector<std::string> files(names.size());
  for (const auto& [name, file] : given) {
    size_t position = std::ranges::find(names, name) - names.begin();
    if (position == names.size()) position = std::ranges::find(identifiers, name) - identifiers.begin();
    if (position == names.size()) {
      throw UsageError(fmt::format("--input {}: the model has no such input; it has {}", name,
                                   names.empty() ? "none" : joined(names)));
    }
    if (!files[position].empty()) throw UsageError(fmt::format("--input gives {} twice", names[position]));
    files[position] = file;
  }
  for (size_t i = 0; i < files.size(); ++i) {
    if (!files[i].empty()) continue;
    throw UsageError(fmt::format("the model needs the input {}: {}; give it with --input {}=FILE.npy",
                                 quoted_if_needed(names[i]), interface.inputs[i].type, identifiers[i]));
  }
  return files;
}

std::vector<Array> read_inputs(const Interface& interface, const std::vector<std::string>& files) {
  std::vector<Array> arrays;
  for (size_t i = 0; i < files.size(); ++i) {
    const Array array = read_npy(files[i]);
    // .npy has no bf16, so it travels as f32.
    const bool stands_in = interface.inputs[i].type.dtype == DType::bf16 && array.dtype() == DType::f32;
    arrays.push_back(stands_in ? array.cast(DType::bf16) : array);
  }
  return arrays;
}

}  // namespace

void run_model(const Program& program, const Request& request) {
  const Target target = request.options.target;
  if (target != Target::host && target != portable_target) {
    throw UsageError(
        fmt::format("run needs code for this machine: --target host or {}, not {}", portable_target, target));
  }
  const Interface interface = interface_of(program.graph, request.options.name);
  const std::vector<std::string> files = input_files(interface, request.inputs);
  const std::vector<Array> inputs = read_inputs(interface, files);
  // Before the slow part, so that a wrong file is reported at once.
  bind_dims(interface, inputs, files);

  const Executable executable(compile(program, request.options), request.options.cc);
  const std::vector<Array> outputs = executable.run(inputs);
  make_folder(request.output);
  for (size_t i = 0; i < outputs.size(); ++i) {
    write_npy(request.output / (interface.outputs[i].identifier + ".npy"), outputs[i]);
  }
}

}  // namespace primfuse
