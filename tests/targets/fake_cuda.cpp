#include "tests/targets/fake_cuda.h"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <utility>

#include "tests/targets/ptx/executor.h"

namespace fake_cuda {
namespace {

enum Result {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_context = 201,
  invalid_ptx = 218,
  not_found = 500,
  illegal_address = 700,
  beyond_limits = 701,
  launch_failed = 719,
  not_while_capturing = 900
};

constexpr int dynamic_shared_limit_attribute = 8;

/// An A100's, but with the least shared memory of any GPU since.
std::map<int, int> device_attributes() {
  return {{1, 1024},                       // threads in a block
          {8, ptx::default_shared_bytes},  // shared memory of a block
          {10, 32},                        // threads in a warp
          {16, 108},                       // multiprocessors
          {75, state().major_capability},
          {76, 0},                       // minor capability
          {97, ptx::most_shared_bytes},  // shared memory of a block that asks for more
          {115, state().has_memory_pools}};
}

/// The start of a CUlaunchConfig.
struct LaunchConfig {
  ptx::Geometry geometry;
  void* stream;
};

/// After each block, so that an access just beyond it is in no other.
constexpr size_t gap_bytes = 65536;
/// A NaN in each real type.
constexpr int poison = 0xff;

using Clock = std::chrono::steady_clock;

int primary_context;
bool capturing = false;
ptx::Allocations allocations;
std::map<int, std::string> error_texts;  ///< Of the last failure with each code.

int fail(Result error, std::string why) {
  error_texts[error] = std::move(why);
  return error;
}

/// Records the call, and gives what it is to fail with.
int enter(const char* function, void* stream = nullptr, bool needs_context = true) {
  State& all = state();
  all.calls.push_back({function, stream, all.contexts.empty() ? nullptr : all.contexts.back()});
  if (all.failing == function) return all.error;
  return needs_context && all.contexts.empty() ? invalid_context : success;
}

uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

int allocate(void** block, size_t bytes) {
  if (bytes == 0) return invalid_value;
  if (capturing) return not_while_capturing;
  void* pages = mmap(nullptr, bytes + gap_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return out_of_memory;
  if (state().runs_kernels) {
    if (mprotect(pages, bytes, PROT_READ | PROT_WRITE) != 0) {
      munmap(pages, bytes + gap_bytes);
      return out_of_memory;
    }
    std::memset(pages, poison, bytes);
  }
  allocations[address_of(pages)] = bytes;
  state().blocks.insert(*block = pages);
  return success;
}

int release(void* block) {
  if (state().blocks.erase(block) == 0) return invalid_value;
  munmap(block, allocations.extract(address_of(block)).mapped() + gap_bytes);
  return success;
}

/// Does `work` if kernels run and each of `on_device` has `bytes` within a live block.
int transfer(std::initializer_list<const void*> on_device, size_t bytes, auto work) {
  if (!state().runs_kernels || bytes == 0) return success;
  for (const void* pointer : on_device) {
    const auto after = allocations.upper_bound(address_of(pointer));
    if (after == allocations.begin() ||
        address_of(pointer) + bytes > std::prev(after)->first + std::prev(after)->second)
      return fail(illegal_address, state().calls.back().function + " is out of the bounds of device memory");
  }
  work();
  return success;
}

int launch(const ptx::Entry& entry, const ptx::Geometry& geometry, void** arguments) {
  Call& call = state().calls.back();
  call.blocks = uint64_t{geometry.blocks[0]} * geometry.blocks[1] * geometry.blocks[2];
  call.threads = uint64_t{geometry.threads[0]} * geometry.threads[1] * geometry.threads[2];
  call.shared_bytes = geometry.shared_bytes;
  call.code = entry.text;
  for (size_t i = 0; i < entry.parameter_bytes.size(); ++i)
    std::memcpy(&call.arguments.emplace_back(), arguments[i],
                std::min<size_t>(entry.parameter_bytes[i], sizeof(uint64_t)));
  Result on_fault = beyond_limits;
  try {
    ptx::check_limits(entry, geometry);
    on_fault = launch_failed;
    if (state().runs_kernels) call.counters = ptx::launch(entry, geometry, arguments, allocations);
  } catch (const ptx::Fault& fault) {
    return fail(on_fault, fault.what());
  }
  return success;
}

}  // namespace

State& state() {
  static State all{.failing = std::getenv("FAKE_CUDA_FAILS") ? std::getenv("FAKE_CUDA_FAILS") : ""};
  return all;
}

#define ENTER(...) \
  if (const int error = enter(__func__ __VA_OPT__(, ) __VA_ARGS__)) return error

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned /*flags*/) { return enter(__func__, nullptr, false); }

int cuGetErrorString(int error, const char** text) {
  *text = error_texts.contains(error) ? error_texts.at(error).c_str() : "a failure of the double";
  return success;
}

int cuDriverGetVersion(int* version) {
  *version = state().driver_version;
  return success;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return enter(__func__, nullptr, false);
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  ENTER(nullptr, false);
  if (!device_attributes().contains(attribute)) return invalid_value;
  *value = device_attributes().at(attribute);
  return success;
}

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  ENTER(nullptr, false);
  ++state().primary_retains;
  *context = &primary_context;
  return success;
}

int cuDevicePrimaryCtxRelease_v2(int /*device*/) {
  return --state().primary_retains < 0 ? invalid_context : success;
}

int cuCtxGetCurrent(void** context) {
  *context = state().contexts.empty() ? nullptr : state().contexts.back();
  return success;
}

int cuCtxGetDevice(int* device) {
  *device = state().device;
  return enter(__func__);
}

int cuCtxPushCurrent_v2(void* context) {
  ENTER(nullptr, false);
  state().contexts.push_back(context);
  return success;
}

int cuCtxPopCurrent_v2(void** context) {
  ENTER();
  *context = state().contexts.back();
  state().contexts.pop_back();
  return success;
}

int cuModuleLoadData(ptx::Module** module, const char* code) {
  ENTER();
  try {
    state().modules.insert(*module = new ptx::Module(code));
  } catch (const ptx::Fault& fault) {
    return fail(invalid_ptx, fault.what());
  }
  return success;
}

int cuModuleUnload(ptx::Module* module) {
  ENTER();
  if (state().modules.erase(module) == 0) return invalid_value;
  delete module;
  return success;
}

int cuModuleGetFunction(ptx::Entry** function, ptx::Module* module, const char* name) {
  ENTER();
  *function = module->find(name);
  return *function ? success : not_found;
}

int cuFuncSetAttribute(ptx::Entry* entry, int attribute, int value) {
  ENTER();
  if (attribute != dynamic_shared_limit_attribute || value < 0) return invalid_value;
  if (value + entry->static_shared_bytes > ptx::most_shared_bytes)
    return fail(beyond_limits,
                entry->name + " cannot have " + std::to_string(value) + " bytes of shared memory");
  entry->dynamic_shared_limit = value;
  return success;
}

int cuMemAlloc_v2(void** block, size_t bytes) {
  ENTER();
  return allocate(block, bytes);
}

int cuMemAllocAsync(void** block, size_t bytes, void* stream) {
  ENTER(stream);
  return allocate(block, bytes);
}

int cuMemFree_v2(void* block) {
  ENTER();
  return release(block);
}

int cuMemFreeAsync(void* block, void* stream) {
  ENTER(stream);
  return release(block);
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  ENTER(stream);
  return transfer({to}, bytes, [&] { std::memcpy(to, from, bytes); });
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  ENTER(stream);
  if (!state().runs_kernels) std::memset(to, 0, bytes);
  return transfer({from}, bytes, [&] { std::memcpy(to, from, bytes); });
}

int cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  ENTER(stream);
  return transfer({to, from}, bytes, [&] { std::memmove(to, from, bytes); });
}

int cuMemsetD32Async(uint32_t* to, unsigned value, size_t count, void* stream) {
  ENTER(stream);
  return transfer({to}, count * sizeof *to, [&] { std::fill_n(to, count, value); });
}

int cuMemsetD8Async(uint8_t* to, uint8_t value, size_t count, void* stream) {
  ENTER(stream);
  return transfer({to}, count, [&] { std::fill_n(to, count, value); });
}

int cuStreamSynchronize(void* stream) { return capturing ? not_while_capturing : enter(__func__, stream); }

int cuStreamCreate(void** stream, unsigned /*flags*/) {
  static int only;
  *stream = &only;
  return enter(__func__);
}

// Work runs as it is captured, so a graph is left with nothing to do.
int cuStreamBeginCapture_v2(void* /*stream*/, int /*mode*/) { return std::exchange(capturing, true); }
int cuStreamEndCapture(void* /*stream*/, void** /*graph*/) { return !std::exchange(capturing, false); }
int cuGraphInstantiateWithFlags(void** /*executable*/, void* /*graph*/, uint64_t /*flags*/) {
  return success;
}
int cuGraphLaunch(void* /*executable*/, void* stream) { return enter(__func__, stream); }

int cuEventCreate(Clock::time_point** event, unsigned /*flags*/) {
  static std::list<Clock::time_point> events;
  *event = &events.emplace_back();
  return enter(__func__);
}

int cuEventRecord(Clock::time_point* event, void* stream) {
  *event = Clock::now();
  return enter(__func__, stream);
}

int cuEventElapsedTime(float* milliseconds, const Clock::time_point* start, const Clock::time_point* end) {
  *milliseconds = std::chrono::duration<float, std::milli>(*end - *start).count();
  return enter(__func__);
}

int cuLaunchKernel(ptx::Entry* entry, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                   void* stream, void** arguments, void** /*extra*/) {
  ENTER(stream);
  return launch(*entry, {{blocks_x, blocks_y, blocks_z}, {threads_x, threads_y, threads_z}, shared_bytes},
                arguments);
}

int cuLaunchKernelEx(const LaunchConfig* config, ptx::Entry* entry, void** arguments, void** /*extra*/) {
  ENTER(config->stream);
  return launch(*entry, config->geometry, arguments);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace fake_cuda
