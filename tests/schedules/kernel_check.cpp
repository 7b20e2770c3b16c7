#include "tests/schedules/kernel_check.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstring>
#include <list>

#include "aot/run/executable.h"
#include "aot/stages.h"
#include "aot/tuning.h"
#include "tests/schedules/interpret.h"
#include "tests/support/gpu.h"

namespace {
std::atomic<int> heap_blocks = 0;
}  // namespace

/// Where the runtime turns when a kernel's scratch is short. This definition takes the place of libc's.
extern "C" int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  ++heap_blocks;
  *block = memalign(alignment, bytes);
  return *block ? 0 : ENOMEM;
}

namespace primfuse {
namespace {

enum class Guard { after, before };

/// Poisoned memory that touches an unmapped page. Sanitizers cannot see into kernels, but this can.
class GuardedMemory {
 public:
  GuardedMemory(size_t bytes, Guard guard) {
    const size_t page = sysconf(_SC_PAGESIZE);
    const size_t usable = (bytes + page - 1) / page * page;
    mapped_ = usable + 2 * page;
    base_ = static_cast<std::byte*>(mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(base_ + page, usable, PROT_READ | PROT_WRITE);
    std::memset(base_ + page, 0x7b, usable);
    data_ = base_ + page + (guard == Guard::after ? usable - bytes : 0);
  }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(base_, mapped_); }

  std::byte* data() const { return data_; }

 private:
  std::byte *base_, *data_;
  size_t mapped_;
};

void on_the_promised_stack(std::function<void()> call) {
  constexpr size_t promised = size_t{128} * 1024;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, promised);
  pthread_attr_setguardsize(&attributes, 8 * promised);
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &call), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

void run_guarded(const Executable& library, const Ints& dims, const std::vector<Array>& inputs,
                 const std::vector<Array>& expected, const std::vector<PortPair>& states, double tolerance,
                 Guard guard) {
  std::list<GuardedMemory> memory;
  std::vector<void*> sources;
  std::vector<void*> results;
  for (const Array& input : inputs) {
    sources.push_back(memory.emplace_back(input.bytes().size(), guard).data());
    std::ranges::copy(input.bytes(), memory.back().data());
  }
  for (const Array& output : expected)
    results.push_back(memory.emplace_back(output.bytes().size(), guard).data());
  for (const PortPair& state : states) results[state.output] = sources[state.input];
  pf_options options{.struct_size = sizeof(pf_options), .threads = guard == Guard::after ? 1 : 2};
  options.workspace_bytes =
      library.function<Executable::WorkspaceBytes>("workspace_bytes")(dims.data(), &options);
  options.workspace = memory.emplace_back(options.workspace_bytes, guard).data();

  const int blocks_before = heap_blocks;
  pf_status status = PF_ERROR_OPTIONS;
  const auto call = [&] {
    status = library.function<Executable::Run>("run")(dims.data(), sources.data(), results.data(), &options);
  };
  on_the_promised_stack(call);
  ASSERT_EQ(status, PF_OK);
  // With more threads, the pool takes a block when it starts.
  EXPECT_TRUE(options.threads > 1 || heap_blocks == blocks_before) << "a kernel went beyond its workspace";
  for (size_t i = 0; i < expected.size(); ++i) {
    SCOPED_TRACE(fmt::format("output {}", i));
    expect_close(expected[i], static_cast<const std::byte*>(results[i]), tolerance);
  }
}

}  // namespace

void expect_close(const Array& expected, const std::byte* got, double tolerance) {
  const DType dtype = expected.dtype();
  for (int64_t i = 0; i < expected.size(); ++i) {
    const Scalar want = expected.at(i);
    const Scalar have = Scalar::load(dtype, got + i * byte_size(dtype));
    const double allowed = tolerance * (1 + std::abs(want.as_real()));
    const bool close = is_real(dtype) && std::isfinite(want.as_real()) &&
                       std::abs(have.as_real() - want.as_real()) <= allowed;
    ASSERT_TRUE(have == want || close)
        << fmt::format("element {} of {} is {}, not {}", i, expected.type(), have, want);
  }
}

std::vector<DimValues> grid(const Ints& n, const Ints& d, const Ints& k) {
  std::vector<DimValues> sizes;
  for (const int64_t a : n) {
    for (const int64_t b : d) {
      for (const int64_t c : k) sizes.push_back({{"n", a}, {"d", b}, {"k", c}});
    }
  }
  return sizes;
}

void expect_matches_interpreter(const Graph& graph, const std::vector<DimValues>& sizes, double tolerance,
                                const PlanOptions& options, const Knobs& knobs, Target target) {
  CompileOptions settings{.name = "test",
                          .target = target,
                          .states = options.states,
                          .fuse = options.fuse,
                          .replaceable_weights = options.replaceable_weights};
  const Plan plan = make_plan(graph, plan_options(settings));
  for (const Kernel& kernel : plan.kernels)
    settings.tuning.entries[tuning_keys(kernel, *variants_of(target).front())[0]] = {{.knobs = knobs}};
  const Executable library(compile(plan, settings));
  for (const DimValues& values : sizes) {
    Ints dims;
    for (const Dim& dim : graph.free_dims()) dims.push_back(evaluate(dim, values));
    SCOPED_TRACE(fmt::format("at {} = {}", graph.free_dims(), to_shape(dims)));
    const std::vector<Array> inputs = random_inputs(graph, values);
    const std::vector<Array> expected = interpret(graph, inputs, values);
    if (is_gpu(target)) {
      const std::vector<Array> results = run_on_gpu(library, dims, inputs);
      for (size_t i = 0; i < expected.size(); ++i)
        expect_close(expected[i], results[i].bytes().data(), tolerance);
    } else {
      for (const Guard guard : {Guard::after, Guard::before}) {
        run_guarded(library, dims, inputs, expected, {}, tolerance, guard);
        if (!plan.states.empty()) run_guarded(library, dims, inputs, expected, plan.states, tolerance, guard);
      }
    }
    if (::testing::Test::HasFailure()) return;
  }
}

}  // namespace primfuse
