#pragma once

#include <unordered_set>

#include "tests/targets/ptx/program.h"

namespace ptx {

/// A broken rule. The launch adds where it happened.
struct Violation : std::runtime_error {
  Violation(int thread, const auto&... why) : std::runtime_error(joined(why...)), lane(thread % warp_size) {}
  int lane;
};

/// A block's shared memory. It remembers who last wrote and read each byte, and so finds a race whatever the
/// order of the threads. Each access is checked, and gives the bytes or throws a Violation.
class SharedMemory {
 public:
  explicit SharedMemory(uint32_t bytes) : bytes_(bytes), cells_(bytes), copies_in_flight_(bytes) {}

  void start_block();
  void synchronize_block();
  void synchronize_warp(int thread);

  const uint8_t* read(uint64_t address, int bytes, int thread);
  /// For bytes that go to several lanes of the thread's warp.
  const uint8_t* read_for_warp(uint64_t address, int bytes, int thread);
  void write(uint64_t address, int bytes, int thread, const uint8_t* values);
  uint8_t* update_atomically(uint64_t address, int bytes, int thread);
  /// Nobody may use the bytes until finish_copy, which counts as the write.
  void start_copy(uint64_t address, int bytes, int thread, const uint8_t* values);
  void finish_copy(uint64_t address, int bytes, int thread);

 private:
  enum class Spread : uint8_t { thread, warp, block };
  enum class Kind : uint8_t { plain, atomic, in_flight };

  /// Stands for all accesses to a byte that nothing has ordered. It fits in a register.
  struct Access {
    uint64_t time : 32, thread : 16;
    Spread spread : 8;
    Kind kind : 8;
  };
  struct Cell {
    Access write, read;
  };

  Access now(int thread, Kind kind = Kind::plain, Spread spread = Spread::thread) const;
  uint32_t offset_of(uint64_t address, int bytes, int thread) const;
  bool is_unordered(Access earlier, Access access) const;
  Access merged(Access earlier, Access access) const;
  void require_value(uint32_t offset, Access access) const;
  const uint8_t* read(uint64_t address, int bytes, Access access);
  void write(uint64_t address, int bytes, Access access, const uint8_t* values);
  void record_write(uint32_t offset, Access access);
  [[noreturn]] static void race(uint32_t offset, Access earlier, const char* deed, Access access);

  std::vector<uint8_t> bytes_;
  std::vector<Cell> cells_;
  std::vector<uint16_t> copies_in_flight_;
  /// Where several threads have written one value since the barrier, each may read it back.
  std::unordered_set<uint32_t> joint_writers_;
  /// The clock ticks at each synchronization.
  uint32_t clock_ = 0, block_start_ = 0, barrier_time_ = 0;
  std::array<uint32_t, 1024 / warp_size> warp_times_{};
};

}  // namespace ptx
