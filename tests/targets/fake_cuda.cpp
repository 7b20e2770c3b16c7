#include "tests/targets/fake_cuda.h"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <sstream>
#include <utility>

#include "tests/targets/opencl_program.h"

namespace fake_cuda {
namespace {

enum Result {
  success = 0,
  invalid_value = 1,
  invalid_context = 201,
  not_found = 500,
  not_while_capturing = 900
};

struct Module;

struct Entry {
  Module* module;
  std::string name, code;
  std::vector<bool> is_pointer;  ///< Of each parameter.
};

struct Module {
  std::string code;
  void* program = nullptr;
  std::list<Entry> entries;

  bool is_ptx() const { return !code.starts_with("/*OpenCL"); }
};

using Clock = std::chrono::steady_clock;

int primary_context;
bool capturing = false;
std::map<void*, size_t> block_bytes;
/// Unless kernels are to run, device memory has no pages, so the host cannot touch it unnoticed.
bool has_memory = false;

/// Records the call, and gives what it is to fail with.
int enter(const char* function, void* stream = nullptr, bool needs_context = true) {
  State& all = state();
  all.calls.push_back({function, stream, all.contexts.empty() ? nullptr : all.contexts.back()});
  if (all.failing == function) return all.error;
  return needs_context && all.contexts.empty() ? invalid_context : success;
}

int allocate(void** block, size_t bytes) {
  if (bytes == 0) return invalid_value;
  if (capturing) return not_while_capturing;
  *block = mmap(nullptr, bytes, has_memory ? PROT_READ | PROT_WRITE : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
  block_bytes[*block] = bytes;
  state().blocks.insert(*block);
  return success;
}

int release(void* block) {
  if (state().blocks.erase(block) == 0) return invalid_value;
  munmap(block, block_bytes[block]);
  return success;
}

int copy(void* to, const void* from, size_t bytes) {
  if (has_memory) std::memcpy(to, from, bytes);
  return success;
}

int find_entry(Module& module, const std::string& name, void** function) {
  const std::string heading = (module.is_ptx() ? ".entry " : "__kernel void ") + name + "(";
  const size_t start = module.code.find(heading);
  if (start == std::string::npos) return not_found;
  const size_t end = module.code.find(module.is_ptx() ? ".entry " : "__kernel ", start + 1);
  Entry& entry = module.entries.emplace_back(Entry{&module, name, module.code.substr(start, end - start)});
  std::istringstream parameters(entry.code.substr(0, entry.code.find(')')));
  for (std::string parameter; std::getline(parameters, parameter, ',');) {
    if (parameter.find("__local") != std::string::npos) continue;
    entry.is_pointer.push_back(parameter.find(module.is_ptx() ? "64 " : "*") != std::string::npos);
  }
  *function = &entry;
  return success;
}

int launch(Entry& entry, const std::array<size_t, 3>& blocks, const std::array<size_t, 3>& threads,
           size_t shared_bytes, void** addresses) {
  Call& call = state().calls.back();
  call.blocks = blocks[0] * blocks[1] * blocks[2];
  call.threads = threads[0] * threads[1] * threads[2];
  if (call.blocks == 0 || blocks[0] > INT32_MAX || std::max(blocks[1], blocks[2]) > 65535 ||
      call.threads == 0 || call.threads > 1024 || shared_bytes > size_t{48} * 1024) {
    return invalid_value;
  }
  std::vector<Argument> arguments;
  for (const bool is_pointer : entry.is_pointer) {
    uint64_t& value = call.arguments.emplace_back();
    std::memcpy(&value, *addresses++, is_pointer ? sizeof(void*) : sizeof(int32_t));
    arguments.push_back({value, is_pointer});
  }
  Module& module = *entry.module;
  if (module.is_ptx()) {
    call.code = entry.code;
  } else {
    if (!module.program) module.program = build_program(module.code);
    run_entry(module.program, entry.name, arguments, blocks, threads, shared_bytes);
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

int cuGetErrorString(int /*error*/, const char** text) {
  *text = "a failure of the double";
  return success;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return enter(__func__, nullptr, false);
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

int cuModuleLoadData(Module** module, const char* code) {
  ENTER();
  state().modules.insert(*module = new Module{code});
  has_memory = !(*module)->is_ptx();
  return success;
}

int cuModuleUnload(Module* module) {
  ENTER();
  if (state().modules.erase(module) == 0) return invalid_value;
  delete module;
  return success;
}

int cuModuleGetFunction(void** function, Module* module, const char* name) {
  ENTER();
  return find_entry(*module, name, function);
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
  return copy(to, from, bytes);
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  ENTER(stream);
  std::memset(to, 0, bytes);
  return copy(to, from, bytes);
}

int cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  ENTER(stream);
  return copy(to, from, bytes);
}

int cuMemsetD32Async(uint32_t* to, unsigned value, size_t count, void* stream) {
  ENTER(stream);
  if (has_memory) std::fill_n(to, count, value);
  return success;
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

int cuLaunchKernel(Entry* entry, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, unsigned threads_x,
                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, void* stream,
                   void** arguments, void** /*extra*/) {
  ENTER(stream);
  return launch(*entry, {blocks_x, blocks_y, blocks_z}, {threads_x, threads_y, threads_z}, shared_bytes,
                arguments);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace fake_cuda
