#include "tests/targets/opencl_program.h"

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "tests/targets/fake_cuda.h"

namespace fake_cuda {
namespace {

void require(cl_int status, const std::string& what) {
  if (status == CL_SUCCESS) return;
  std::fprintf(stderr, "OpenCL error %d: %s\n", status, what.c_str());
  std::abort();
}

struct Device {
  Device() {
    cl_platform_id platform = nullptr;
    if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &id, nullptr) != CL_SUCCESS) {
      return;
    }
    context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueueWithProperties(context, id, nullptr, nullptr);
  }

  cl_device_id id = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
};

const Device& device() {
  static const Device only;
  return only;
}

}  // namespace

bool can_run() { return device().queue != nullptr; }

void* build_program(const std::string& source) {
  const char* text = source.c_str();
  cl_int status = CL_SUCCESS;
  cl_program program = clCreateProgramWithSource(device().context, 1, &text, nullptr, &status);
  require(status, "no device");
  status = clBuildProgram(program, 0, nullptr, "-w", nullptr, nullptr);
  std::string log(1U << 16U, '\0');
  if (status != CL_SUCCESS)
    clGetProgramBuildInfo(program, device().id, CL_PROGRAM_BUILD_LOG, log.size(), log.data(), nullptr);
  require(status, log);
  return program;
}

void run_entry(void* program, const std::string& name, std::span<const Argument> arguments,
               const std::array<size_t, 3>& blocks, const std::array<size_t, 3>& threads,
               size_t shared_bytes) {
  cl_int status = CL_SUCCESS;
  cl_kernel kernel = clCreateKernel(static_cast<cl_program>(program), name.c_str(), &status);
  require(status, name);
  cl_uint position = 0;
  for (const auto& [value, is_pointer] : arguments) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    require(is_pointer ? clSetKernelArgSVMPointer(kernel, position, reinterpret_cast<void*>(value))
                       : clSetKernelArg(kernel, position, sizeof(int32_t), &value),
            "an argument");
    ++position;
  }
  require(clSetKernelArg(kernel, position, std::max<size_t>(shared_bytes, 1), nullptr), "the shared memory");
  const size_t all[] = {blocks[0] * threads[0], blocks[1] * threads[1], blocks[2] * threads[2]};
  require(
      clEnqueueNDRangeKernel(device().queue, kernel, 3, nullptr, all, threads.data(), 0, nullptr, nullptr),
      name);
  require(clFinish(device().queue), name);
  clReleaseKernel(kernel);
}

}  // namespace fake_cuda
