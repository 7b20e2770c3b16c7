#pragma once

#include <cstdint>

namespace ptx {

/// What decides the speed of a launch on hardware.
struct Counters {
  /// The 32-byte sectors of global memory that each instruction of each warp touches. There is no cache.
  uint64_t sectors_read = 0, sectors_written = 0;
  /// What the threads ask of global memory.
  uint64_t bytes_read = 0, bytes_written = 0;
  /// Wavefronts of shared memory beyond one for each phase. A phase has the lanes that ask for 128 bytes.
  uint64_t bank_conflicts = 0;
  uint64_t mma_instructions = 0;  ///< One for a whole warp.
  uint64_t thread_instructions = 0;
};

}  // namespace ptx
