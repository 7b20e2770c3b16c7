#include <algorithm>
#include <cstdio>

#include "aot/bind_dims.h"
#include "aot/executable.h"
#include "cli/commands.h"
#include "frontends/npy.h"

namespace primfuse {
namespace {

/// The file that `flag` gives each tensor, or "". A tensor goes by its own name or by its C identifier.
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

std::vector<std::string> input_files(const Interface& interface, const Request::Files& given) {
  std::vector<std::string> files = files_for(interface.inputs, given, "--input", "input");
  for (size_t i = 0; i < files.size(); ++i) {
    if (!files[i].empty()) continue;
    const Interface::Tensor& input = interface.inputs[i];
    throw UsageError(fmt::format("the model needs the input {}: {}; give it with --input {}=FILE.npy",
                                 quoted_if_needed(input.name), input.type, input.identifier));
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

struct Reference {
  size_t output;
  std::string file;
  Array value;
};

std::vector<Reference> read_references(const Interface& interface, const Request::Files& given) {
  const std::vector<std::string> files = files_for(interface.outputs, given, "--expect", "output");
  std::vector<Reference> references;
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].empty()) continue;
    const Array value = read_npy(files[i]);
    const Interface::Tensor& output = interface.outputs[i];
    if (!are_comparable(output.type.dtype, value.dtype())) {
      throw Error(files[i], fmt::format("the output {} is {}, which cannot be compared with {}",
                                        quoted_if_needed(output.name), output.type, value.type()));
    }
    references.push_back({i, files[i], value});
  }
  return references;
}

/// Prints a line for each reference, and then throws Error if any differs.
void check_outputs(const Interface& interface, const std::vector<Array>& outputs,
                   const std::vector<Reference>& references, const AllowedError& allowed) {
  std::vector<std::string> failures;
  for (const auto& [output, file, value] : references) {
    const std::string name = quoted_if_needed(interface.outputs[output].name);
    const Comparison comparison = compare(outputs[output], value, allowed);
    std::fputs(fmt::format("{} {}\n", name, comparison.report).c_str(), stdout);
    if (!comparison.matches)
      failures.push_back(fmt::format("{}: the output {} does not match it", file, name));
  }
  std::fflush(stdout);
  if (!failures.empty()) throw Error(joined(failures, "\n"));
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
  const std::vector<Reference> references = read_references(interface, request.references);

  const Executable executable(compile(program, request.options), request.options.cc);
  const std::vector<Array> outputs = executable.run(inputs);
  if (!request.output.empty()) {
    make_folder(request.output);
    for (size_t i = 0; i < outputs.size(); ++i) {
      write_npy(request.output / (interface.outputs[i].identifier + ".npy"), outputs[i]);
    }
  }
  check_outputs(interface, outputs, references, request.allowed_error);
}

}  // namespace primfuse
