#pragma once

#include <span>
#include <vector>

#include "aot/run/executable.h"

namespace primfuse {

/// A copy of some bytes on the first GPU, or in the driver's double. That one fails any access beyond them.
class DeviceMemory {
 public:
  explicit DeviceMemory(std::span<const std::byte> bytes);
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  /// Null if there are no bytes.
  void* data() const { return data_; }
  /// Waits for the default stream.
  void copy_to(std::span<std::byte> bytes) const;

 private:
  void* data_ = nullptr;
};

/// As Executable::run, through device memory, and with no more workspace than the library asks for.
std::vector<Array> run_on_gpu(const Executable& library, const Ints& dims, std::span<const Array> inputs,
                              pf_options options = {});

}  // namespace primfuse
