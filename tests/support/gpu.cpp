#include "tests/support/gpu.h"

#include <list>

#include "runtime/driver_abi.h"

extern "C" {
#include "runtime/gpu_driver.h"
}

namespace primfuse {
namespace {

/// Makes one call of the driver in the first GPU's primary context. Throws Error if it fails.
template <typename Call>
void in_context(Call call) {
  char message[2048] = "";
  const pf_v2_call reporter{.options = {.error_message = message, .error_message_bytes = sizeof message}};
  const auto require = [&](int result) {
    if (pf_v2_cuda_status(&reporter, result, "in a test") != PF_OK) throw Error(message);
  };
  if (pf_v2_open_cuda(&reporter) != PF_OK) throw Error(message);
  static void* context = nullptr;
  if (!context) require(pf_v2_cuda.retain_primary(&context, 0));
  require(pf_v2_cuda.push_context(context));
  const int result = call();
  void* popped = nullptr;
  pf_v2_cuda.pop_context(&popped);
  require(result);
}

}  // namespace

DeviceMemory::DeviceMemory(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  in_context([&] { return pf_v2_cuda.allocate(&data_, bytes.size()); });
  in_context([&] { return pf_v2_cuda.upload(data_, bytes.data(), bytes.size(), nullptr); });
}

DeviceMemory::~DeviceMemory() {
  // A failure here repeats one that has been reported.
  try {
    if (data_) in_context([&] { return pf_v2_cuda.release(data_); });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void DeviceMemory::copy_to(std::span<std::byte> bytes) const {
  if (data_) in_context([&] { return pf_v2_cuda.download(bytes.data(), data_, bytes.size(), nullptr); });
  in_context([] { return pf_v2_cuda.synchronize(nullptr); });
}

std::vector<Array> run_on_gpu(const Executable& library, const Ints& dims, std::span<const Array> inputs,
                              pf_options options) {
  std::vector<Array> outputs = library.blank_outputs(dims);
  std::list<DeviceMemory> sources;
  std::list<DeviceMemory> results;
  std::vector<const void*> from;
  std::vector<void*> to;
  for (const Array& input : inputs) from.push_back(sources.emplace_back(input.bytes()).data());
  for (const Array& output : outputs) to.push_back(results.emplace_back(output.bytes()).data());
  options.workspace_bytes =
      library.function<Executable::WorkspaceBytes>("workspace_bytes")(dims.data(), &options);
  const DeviceMemory workspace(std::vector(options.workspace_bytes, Executable::poison));
  options.workspace = workspace.data();
  library.run(dims, from, to, options);
  for (auto result = results.begin(); Array& output : outputs) (result++)->copy_to(output.bytes());
  return outputs;
}

}  // namespace primfuse
