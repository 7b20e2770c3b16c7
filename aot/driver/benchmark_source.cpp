#include "aot/driver/benchmark_source.h"

#include "aot/driver/c_text.h"
#include "ir/scalar.h"

namespace primfuse {
namespace {

constexpr std::string_view benchmark_template = R"(// Written by primfuse.
#include <benchmark/benchmark.h>

#include <vector>

#include "{name}.h"

namespace {{

/// Alternates between two values.
template <typename Element>
struct Values {{
  Values(size_t count, Element first, Element second) : elements(count, first) {{
    for (size_t i = 1; i < count; i += 2) elements[i] = second;
  }}
  template <typename T>
  operator T*() {{ return reinterpret_cast<T*>(elements.data()); }}

  std::vector<Element> elements;
}};

void run(benchmark::State& state) {{
  const {name}_dims dims = {{{dims}}};
{tensors}  const {name}_inputs inputs = {{{inputs}}};
  const {name}_outputs outputs = {{{outputs}}};
  char message[1024] = "";
  pf_options options = {{}};
  options.struct_size = sizeof options;
  options.error_message = message;
  options.error_message_bytes = sizeof message;
  std::vector<char> workspace({name}_workspace_bytes(&dims, &options));
  options.workspace = workspace.data();
  options.workspace_bytes = workspace.size();
  for (auto _ : state) {{
    if ({name}_run(&dims, &inputs, &outputs, &options) == PF_OK) continue;
    state.SkipWithError(message);
    break;
  }}
}}

BENCHMARK(run)->Name({label})->UseRealTime()->Unit(benchmark::kMicrosecond);

}}  // namespace

BENCHMARK_MAIN();
)";

/// As an unsigned integer of the dtype's size.
uint64_t bits_of(double value, DType dtype) {
  uint64_t bits = 0;
  Scalar::real(value, dtype).store(&bits);
  return bits;
}

}  // namespace

std::string benchmark_source(const Interface& interface, const DimValues& dims) {
  std::string label = interface.name;
  Ints values;
  for (const Interface::Size& dim : interface.dims) {
    values.push_back(dims.at(dim.name));
    label += fmt::format("/{}:{}", dim.identifier, values.back());
  }
  std::string tensors;
  const auto declare = [&](const std::vector<Interface::Tensor>& ports, std::string_view role) {
    std::vector<std::string> names;
    for (const Interface::Tensor& port : ports) {
      const DType dtype = port.type.dtype;
      if (port.is_found()) {
        tensors += fmt::format("  static pf_result {}{};\n", role, names.size());
        names.push_back(fmt::format("&{}{}", role, names.size()));
        continue;
      }
      tensors += fmt::format("  Values<uint{}_t> {}({}, {:#x}, {:#x});\n", 8 * byte_size(dtype),
                             names.emplace_back(fmt::format("{}{}", role, names.size())),
                             evaluate(element_count(port.type.shape), dims), bits_of(1, dtype),
                             bits_of(is_real(dtype) ? 0.25 : 0, dtype));
    }
    return joined(names);
  };
  const std::string inputs = declare(interface.inputs, "input");
  const std::string outputs = declare(interface.outputs, "output");
  using fmt::arg;
  return fmt::format(benchmark_template, arg("name", interface.name), arg("dims", joined(values)),
                     arg("tensors", tensors), arg("inputs", inputs), arg("outputs", outputs),
                     arg("label", c_string(label)));
}

}  // namespace primfuse
