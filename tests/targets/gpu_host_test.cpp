// The host's side of a CUDA library, against the double of the driver. No pointer here has memory behind it.

#include "tests/passes/plan_of.h"
#include "tests/support/arrays.h"
#include "tests/support/compiled.h"
#include "tests/support/gpu.h"
#include "tests/targets/fake_cuda.h"

namespace primfuse {
namespace {

using fake_cuda::Call;
using fake_cuda::state;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

void* address(uintptr_t value) {
  return reinterpret_cast<void*>(value);  // NOLINT(performance-no-int-to-ptr)
}

constexpr uintptr_t input = 0x1000'0000;
constexpr uintptr_t output = 0x2000'0000;

/// Of one input, one output and one dim.
class Model {
 public:
  Model(std::string_view inputs, std::string_view body)
      : compiled_(primitives_of(inputs, body), {.name = "model", .target = Target::cuda}) {}

  pf_status run(int64_t n, const pf_options& options, uintptr_t from = input) const {
    const void* inputs[] = {address(from)};
    void* outputs[] = {address(output)};
    state().calls.clear();
    return function<Executable::Run>("run")(&n, inputs, outputs, &options);
  }
  /// For vectors of f32.
  pf_status run_dlpack(int input_device, int output_device, const pf_options& options) const {
    constexpr int cuda = 2;
    int64_t n = 8;
    const pf_dl_tensor x{address(input), {cuda, input_device}, 1, {PF_FLOAT, 32, 1}, &n};
    const pf_dl_tensor y{address(output), {cuda, output_device}, 1, {PF_FLOAT, 32, 1}, &n};
    state().calls.clear();
    using RunDlpack = pf_status(const void*, const pf_dl_tensor*, const pf_dl_tensor*, const pf_options*);
    return function<RunDlpack>("run_dlpack")(nullptr, &x, &y, &options);
  }
  size_t workspace_bytes(int64_t n) const {
    return function<Executable::WorkspaceBytes>("workspace_bytes")(&n, nullptr);
  }
  pf_status create(pf_options& options) const {
    return function<pf_status(const pf_options*, pf_instance**)>("create")(&options, &options.instance);
  }
  void destroy(pf_instance* instance) const { function<void(pf_instance*)>("destroy")(instance); }

 private:
  template <typename Function>
  Function* function(std::string_view suffix) const {
    return compiled_.executable().function<Function>(suffix);
  }

  Compiled compiled_;
};

std::vector<Call> calls_of(std::string_view function) {
  std::vector<Call> calls;
  std::ranges::copy_if(state().calls, std::back_inserter(calls),
                       [&](const Call& call) { return call.function == function; });
  return calls;
}

Model network() {
  return {"ids: i64[n]", R"(
    w = reshape(sin(cast(arange(0, 256), f32)), [16, 16])
    y = prim.sort(prim.bitcast(softmax(matmul(gather(w, ids), w)), u32), 3))"};
}

class GpuHost : public testing::Test {
 protected:
  GpuHost() { state() = {.runs_kernels = false}; }
  ~GpuHost() override { state() = {}; }

  char message[256] = "";
  pf_options options{
      .error_message = message, .error_message_bytes = sizeof message, .stream = address(0x51)};
};

TEST_F(GpuHost, LaunchesWithTheCallersPointersSizesAndStream) {
  const Model model("x: f32[n]", "y = -x");
  ASSERT_EQ(model.run(1U << 20U, options), PF_OK) << message;
  const Call wide = calls_of("cuLaunchKernel").at(0);
  EXPECT_THAT(wide.arguments, ElementsAre(input, output, 1U << 20U));
  EXPECT_EQ(wide.stream, options.stream);
  EXPECT_EQ(wide.threads, 256);
  EXPECT_EQ(wide.blocks * wide.threads * 4, 1U << 20U);
  EXPECT_THAT(wide.code, HasSubstr(".v"));

  ASSERT_EQ(model.run(1U << 20U, options, input + 4), PF_OK);
  EXPECT_THAT(calls_of("cuLaunchKernel").at(0).code, Not(HasSubstr(".v")))
      << "a wide access would be misaligned";
  ASSERT_EQ(model.run(0, options), PF_OK);
  EXPECT_THAT(calls_of("cuLaunchKernel"), IsEmpty());
  EXPECT_THAT(state().contexts, IsEmpty());
}

TEST_F(GpuHost, GivenAWorkspaceACallOnlyLaunches) {
  const Model model = network();
  ASSERT_EQ(model.create(options), PF_OK) << message;
  EXPECT_EQ(calls_of("cuMemcpyHtoDAsync_v2").size(), 1U);
  options.workspace = address(0x100000);
  options.workspace_bytes = model.workspace_bytes(100);
  options.device_status = static_cast<pf_status*>(address(0x3000));
  ASSERT_EQ(model.run(100, options), PF_OK) << message;
  const std::vector<Call> launches = calls_of("cuLaunchKernel");
  EXPECT_EQ(launches.size() + calls_of("cuCtxPushCurrent_v2").size() + calls_of("cuCtxPopCurrent_v2").size(),
            state().calls.size());
  EXPECT_THAT(launches, Each(Field(&Call::stream, options.stream)));
  EXPECT_THAT(launches, Contains(Field(&Call::arguments, ElementsAre(testing::_, 0x3000, PF_ERROR_INDEX))));

  --options.workspace_bytes;
  EXPECT_EQ(model.run(100, options), PF_ERROR_WORKSPACE);
  EXPECT_THAT(calls_of("cuLaunchKernel"), IsEmpty());
  model.destroy(options.instance);
  EXPECT_TRUE(state().blocks.empty() && state().modules.empty() && state().contexts.empty());
  EXPECT_EQ(state().primary_retains, 0);
}

TEST_F(GpuHost, WithoutAWorkspaceItTakesOneInTheStream) {
  const Model model = network();
  options.device_status = static_cast<pf_status*>(address(0x3000));
  for (int call = 0; call < 2; ++call) ASSERT_EQ(model.run(100, options), PF_OK) << message;
  for (const char* function : {"cuMemAllocAsync", "cuMemFreeAsync"})
    EXPECT_THAT(calls_of(function), ElementsAre(Field(&Call::stream, options.stream)));
  for (const char* function : {"cuStreamSynchronize", "cuMemcpyHtoDAsync_v2", "cuModuleLoadData"})
    EXPECT_THAT(calls_of(function), IsEmpty());
}

TEST_F(GpuHost, WithoutAMemoryPoolItWaitsBeforeItFreesTheWorkspace) {
  state().has_memory_pools = false;
  const Model model = network();
  ASSERT_EQ(model.create(options), PF_OK) << message;
  ASSERT_EQ(model.run(100, options), PF_OK) << message;
  EXPECT_THAT(calls_of("cuMemAllocAsync"), IsEmpty());
  EXPECT_EQ(state().calls.end()[-3].function, "cuStreamSynchronize");
  EXPECT_EQ(state().calls.end()[-2].function, "cuMemFree_v2");
  model.destroy(options.instance);
  EXPECT_THAT(state().blocks, IsEmpty());
}

TEST_F(GpuHost, AKernelStartsEarlyOnlyWhereItThenWaits) {
  const Model model("x: f32[n]", "y = -x");
  for (const auto& [capability, is_early] : {std::pair{8, false}, {9, true}}) {
    state().major_capability = capability;
    ASSERT_EQ(model.create(options), PF_OK) << message;
    ASSERT_EQ(model.run(8, options), PF_OK) << message;
    const std::string code = calls_of(is_early ? "cuLaunchKernelEx" : "cuLaunchKernel").at(0).code;
    EXPECT_EQ(code.find(" griddepcontrol.wait") < code.find("ld."), is_early);
    EXPECT_EQ(code.find("ld.global.nc") == std::string::npos, is_early);
    model.destroy(options.instance);
  }
}

TEST_F(GpuHost, AnInstanceStaysInTheContextThatMadeIt) {
  const Model model = network();
  state().contexts = {address(0xc1)};
  ASSERT_EQ(model.run(3, options), PF_OK) << message;
  EXPECT_EQ(state().primary_retains, 0);
  state().contexts = {address(0xc2)};
  EXPECT_EQ(model.run(3, options), PF_ERROR_OPTIONS);
  EXPECT_THAT(message, HasSubstr("another CUDA context"));

  ASSERT_EQ(model.create(options), PF_OK);
  state().contexts = {address(0xc3)};
  ASSERT_EQ(model.run(3, options), PF_OK);
  EXPECT_THAT(calls_of("cuLaunchKernel"), Each(Field(&Call::context, address(0xc2))));
  EXPECT_THAT(state().contexts, ElementsAre(address(0xc3)));
  EXPECT_EQ(Model("x: f32[n]", "y = -x").run(3, options), PF_ERROR_OPTIONS);
  model.destroy(options.instance);
}

TEST_F(GpuHost, DlpackTensorsMustBeOnTheInstancesGpu) {
  const Model model("x: f32[n]", "y = -x");
  EXPECT_EQ(model.run_dlpack(0, 0, options), PF_OK) << message;
  EXPECT_EQ(model.run_dlpack(1, 0, options), PF_ERROR_TENSOR);
  EXPECT_THAT(message, HasSubstr("the input x is f32[n], for an instance on GPU 0, but it is on GPU 1"));
  EXPECT_THAT(calls_of("cuLaunchKernel"), IsEmpty());

  state().contexts = {address(0xc1)};
  state().device = 1;
  ASSERT_EQ(model.create(options), PF_OK) << message;
  EXPECT_EQ(model.run_dlpack(1, 1, options), PF_OK) << message;
  EXPECT_EQ(model.run_dlpack(1, 0, options), PF_ERROR_TENSOR);
  model.destroy(options.instance);
}

TEST_F(GpuHost, AFailureToCreateLeavesNothingBehind) {
  // Its tiles have to ask for their shared memory.
  const Model model("x: f32[n, 256]",
                    "y = matmul(x, x, false, true) + reshape(sin(cast(arange(0, 2), f32)), [2, 1, 1])");
  for (const char* function : {"cuDevicePrimaryCtxRetain", "cuCtxPushCurrent_v2", "cuDeviceGetAttribute",
                               "cuModuleLoadData", "cuModuleGetFunction", "cuFuncSetAttribute",
                               "cuMemAlloc_v2", "cuMemcpyHtoDAsync_v2", "cuStreamSynchronize"}) {
    state() = {.failing = function, .runs_kernels = false};
    EXPECT_EQ(model.create(options), PF_ERROR_GPU) << function;
    EXPECT_THAT(message, HasSubstr("a failure of the double (100)"));
    EXPECT_EQ(options.instance, nullptr);
    EXPECT_TRUE(state().blocks.empty() && state().modules.empty() && state().contexts.empty()) << function;
    EXPECT_EQ(state().primary_retains, 0);
  }
}

TEST_F(GpuHost, AFailedCallStopsAndGivesItsWorkspaceBack) {
  const Model model = network();
  ASSERT_EQ(model.create(options), PF_OK);
  state().failing = "cuLaunchKernel";
  EXPECT_EQ(model.run(3, options), PF_ERROR_GPU);
  EXPECT_EQ(calls_of("cuLaunchKernel").size(), 1U);
  EXPECT_EQ(calls_of("cuMemFreeAsync").size(), 1U);
  state().failing = "cuMemAllocAsync";
  state().error = 2;
  EXPECT_EQ(model.run(3, options), PF_ERROR_OUT_OF_MEMORY);
  EXPECT_THAT(state().contexts, IsEmpty());
  model.destroy(options.instance);
}

TEST_F(GpuHost, WithoutAGpuItSaysSo) {
  state().failing = "cuInit";
  EXPECT_EQ(network().run(3, options), PF_ERROR_NO_GPU);
  EXPECT_THAT(message, HasSubstr("driver does not start"));
}

TEST_F(GpuHost, AnIndexOutOfRangeIsReportedOnTheDeviceOrElseByTheCall) {
  state().runs_kernels = true;
  const Compiled compiled(primitives_of("table: f32[3], ids: i64[1]", "y = gather(table, ids)"),
                          {.name = "model", .target = Target::cuda});
  const auto at = [&](double index, const pf_options& given) {
    return values_of(compiled.run({array_of(DType::f32, {3}, {7, 8, 9}), array_of(DType::i64, {1}, {index})},
                                  given)[0])[0];
  };
  EXPECT_EQ(at(1, {}), 8);
  EXPECT_THAT([&] { at(3, {}); }, testing::ThrowsMessage<Error>(HasSubstr("an index is out of range")));

  pf_status reported = PF_OK;
  const auto bytes = std::as_writable_bytes(std::span(&reported, 1));
  const DeviceMemory status(bytes);
  for (const auto& [index, expected] : {std::pair{2, PF_OK}, {3, PF_ERROR_INDEX}}) {
    EXPECT_EQ(at(index, {.device_status = static_cast<pf_status*>(status.data())}), 9);
    status.copy_to(bytes);
    EXPECT_EQ(reported, expected);
  }
}

}  // namespace
}  // namespace primfuse
