#include <cstdio>

#include "aot/driver/header.h"
#include "aot/run/bind_dims.h"
#include "aot/run/harness.h"
#include "cli/commands/commands.h"
#include "cli/commands/rank_weights.h"
#include "cli/inputs.h"
#include "cli/sources.h"
#include "frontends/npy.h"

namespace primfuse {
namespace {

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

struct GivenInputs {
  std::vector<Array> arrays;
  Ints dims;
};

GivenInputs read_inputs(const Interface& interface, const Request& request) {
  const std::vector<std::string> files = input_files(interface, request.inputs);
  std::vector<Array> arrays;
  for (size_t i = 0; i < files.size(); ++i) arrays.push_back(read_input(interface.inputs[i], files[i]));
  return {arrays, bind_dims(interface, arrays, files, request.options.hints)};
}

void pin_dims(const Program& program, Request& request) {
  const Interface interface = interface_of(program.graph, request.options.name);
  const Ints sizes = read_inputs(interface, request).dims;
  for (size_t i = 0; i < sizes.size(); ++i) {
    request.dims[interface.dims[i].name] = {sizes[i], sizes[i]};
    request.options.hints.erase(interface.dims[i].name);
  }
}

}  // namespace

void run_model(const std::function<Program(const Request&)>& load, Request request) {
  Program program = load(request);
  require_runnable_target(request);
  if (program.ranks_vary) {  // At fixed sizes, the files get the ranks that the model gives.
    pin_dims(program, request);
    program = load(request);
  }
  const Interface interface = interface_of(program.graph, request.options.name);
  // Before the slow part, so that a wrong file is reported at once.
  const std::vector<Array> inputs = read_inputs(interface, request).arrays;
  const std::vector<Reference> references = read_references(interface, request.references);
  Paths destinations;
  for (const Interface::Tensor& output : interface.outputs) {
    if (!request.output.empty()) destinations.push_back(request.output / (output.identifier + ".npy"));
  }
  check_destinations(destinations, sources_of(program, request));

  if (request.rank_weights) std::fputs(rank_weights(program, inputs, request.options).c_str(), stdout);
  if (request.output.empty() && references.empty()) return;

  const Harness harness(compile(program, request.options), request.options, inputs);
  const std::vector<Array>& outputs = harness.outputs();
  if (!request.output.empty()) make_folder(request.output);
  for (size_t i = 0; i < destinations.size(); ++i) write_npy(destinations[i], outputs[i]);
  check_outputs(interface, outputs, references, request.allowed_error);
}

}  // namespace primfuse
