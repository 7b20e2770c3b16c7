// The core rules and matmul, compiled for this CPU with a dynamic leading dim and called as a C program
// would.

#include <benchmark/benchmark.h>

#include <random>

#include "aot/run/executable.h"
#include "frontends/text/text.h"

namespace primfuse {
namespace {

constexpr int64_t width = 768;
constexpr size_t cache_line = 64;

struct Workload {
  std::string name, inputs, body;
  Ints sizes;
  int64_t flops_per_row = 0;  ///< If 0, memory is the limit, and bytes are reported.
  std::string weights;        ///< An input that is a constant of width x width.
};

/// One that stays in cache, and one that streams from memory.
const Ints rows = {512, 16384};
const std::string one = "x: f32[n, 768]";
const std::string two = one + ", z: f32[n, 768]";
const std::string matrices = one + ", w: f32[768, 768]";

const Workload workloads[] = {
    {"rsqrt", one, "rsqrt(x)", rows},
    {"rsqrt_f16", "x: f16[n, 768]", "rsqrt(x)", rows},
    {"sqrt", one, "sqrt(x)", rows},
    {"pow", one, "pow(x, 1.7)", rows},
    {"relu", one, "relu(x)", rows},
    {"silu", one, "silu(x)", rows},
    {"gelu", one, "gelu(x)", rows},
    {"dropout", one, R"(dropout(x, p=0.1, is_test=true, mode="downgrade_in_infer"))", rows},
    {"add_n", two, "add_n([x, z, x])", rows},
    {"stack", two, "stack([x, z], axis=-1)", rows},
    {"mean_of_rows", one, "mean(x, axis=[1])", rows},
    {"mean_of_columns", one, "mean(x, axis=[0])", rows},
    {"softmax", one, "softmax(x)", rows},
    {"softmax_short", "x: f32[n, 77, 10]", "softmax(x)", rows},
    {"softmax_middle", "x: f32[n, 24, 32]", "softmax(x, axis=1)", rows},
    {"layer_norm", one + ", g: f32[768], b: f32[768]", "layer_norm(x, g, b)", rows},
    {"matmul_weights", matrices, "matmul(x, w)", {1, 16, 128, 1024}, 2 * width * width, "w"},
    {"matmul", matrices, "matmul(x, w)", {16, 128, 1024}, 2 * width * width},
};

Array random_array(DType dtype, const Ints& shape) {
  std::minstd_rand random;
  std::uniform_real_distribution<double> positive(0.1, 2);
  Array array(dtype, shape);
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, Scalar::real(positive(random)));
  return array;
}

/// Tensors on cache lines of their own, as an allocator for tensors would give.
class AlignedTensors {
 public:
  void add(const TensorType& type, int64_t n) {
    Ints shape;
    for (const Dim& dim : type.shape) shape.push_back(evaluate(dim, {{"n", n}}));
    const Array values = random_array(type.dtype, shape);
    std::vector<std::byte>& storage = storage_.emplace_back(values.bytes().size() + cache_line);
    std::byte* start = storage.data() + -reinterpret_cast<uintptr_t>(storage.data()) % cache_line;
    std::ranges::copy(values.bytes(), start);
    pointers_.push_back(start);
    bytes_ += std::ssize(values.bytes());
  }

  void* const* pointers() const { return pointers_.data(); }
  int64_t bytes() const { return bytes_; }

 private:
  std::vector<std::vector<std::byte>> storage_;
  std::vector<void*> pointers_;
  int64_t bytes_ = 0;
};

void measure(benchmark::State& state, const Workload& work) {
  Bindings bindings;
  if (!work.weights.empty())
    bindings.constants.emplace(work.weights, random_array(DType::f32, {width, width}));
  const Program program = parse_text(fmt::format("func f({}) -> (y) {{\n y = {}\n}}", work.inputs, work.body),
                                     work.name, bindings);
  const Executable library(compile(program, {.target = Target::host}));

  const int64_t n = state.range(0);
  AlignedTensors inputs;
  AlignedTensors outputs;
  for (const Port& port : program.graph.inputs()) inputs.add(port.type, n);
  for (const Port& port : program.graph.outputs()) outputs.add(port.type, n);
  const auto run = library.function<Executable::Run>("run");
  while (state.KeepRunning()) {
    if (run(&n, inputs.pointers(), outputs.pointers(), nullptr) != 0)
      state.SkipWithError("the library failed");
  }
  const bool computes = work.flops_per_row > 0;
  const int64_t amount = computes ? work.flops_per_row * n : inputs.bytes() + outputs.bytes();
  state.counters[computes ? "GFLOP" : "GB"] = {static_cast<double>(amount) / 1e9,
                                               benchmark::Counter::kIsIterationInvariantRate};
}

}  // namespace
}  // namespace primfuse

int main(int argc, char** argv) {
  for (const primfuse::Workload& work : primfuse::workloads) {
    benchmark::RegisterBenchmark(work.name.c_str(), primfuse::measure, work)
        ->ArgsProduct({work.sizes})
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::RunSpecifiedBenchmarks();
}
