#include "tests/targets/ptx/shared_memory.h"

#include <algorithm>
#include <cstring>

namespace ptx {
namespace {

uint32_t writer_key(uint32_t offset, int thread) { return offset * 1024 + thread; }

}  // namespace

void SharedMemory::start_block() {
  synchronize_block();
  block_start_ = clock_;
  std::ranges::fill(copies_in_flight_, 0);
}

void SharedMemory::synchronize_block() {
  barrier_time_ = ++clock_;
  if (!joint_writers_.empty()) joint_writers_.clear();
}

void SharedMemory::synchronize_warp(int thread) { warp_times_[thread / warp_size] = ++clock_; }

SharedMemory::Access SharedMemory::now(int thread, Kind kind, Spread spread) const {
  return {clock_, static_cast<uint16_t>(thread), spread, kind};
}

uint32_t SharedMemory::offset_of(uint64_t address, int bytes, int thread) const {
  const uint64_t offset = address - shared_base;
  if (offset >= bytes_.size() || offset + bytes > bytes_.size()) {
    throw Violation(thread, "shared address ", address, " is out of bounds: the block has ", bytes_.size(),
                    " bytes from address ", shared_base);
  }
  return offset;
}

inline bool SharedMemory::is_unordered(Access earlier, Access access) const {
  if (earlier.time < barrier_time_) return false;
  const int warp = access.thread / warp_size;
  if (earlier.spread == Spread::block || earlier.thread / warp_size != warp) return true;
  return earlier.time >= warp_times_[warp] &&
         (earlier.thread != access.thread || earlier.spread == Spread::warp || access.spread == Spread::warp);
}

inline SharedMemory::Access SharedMemory::merged(Access earlier, Access access) const {
  if (!is_unordered(earlier, access)) return access;
  const bool in_warp =
      earlier.spread != Spread::block && earlier.thread / warp_size == access.thread / warp_size;
  access.spread = in_warp ? Spread::warp : Spread::block;
  return access;
}

void SharedMemory::race(uint32_t offset, Access earlier, const char* deed, Access access) {
  if (earlier.kind == Kind::in_flight)
    throw Violation(access.thread, "a race on shared byte ", offset, ", to which a cp.async is in flight");
  throw Violation(access.thread, "a race on shared byte ", offset, ", which thread ", earlier.thread,
                  earlier.spread == Spread::thread ? " " : " and others ", deed, " since the last barrier");
}

inline void SharedMemory::require_value(uint32_t offset, Access access) const {
  const Access write = cells_[offset].write;
  if (write.time < block_start_) throw Violation(access.thread, "shared byte ", offset, " was never written");
  if (write.kind == Kind::in_flight) race(offset, write, "wrote", access);
  if (!is_unordered(write, access) || (write.kind == Kind::atomic && access.kind == Kind::atomic)) return;
  if (access.spread != Spread::thread || !joint_writers_.contains(writer_key(offset, access.thread)))
    race(offset, write, "wrote", access);
}

const uint8_t* SharedMemory::read(uint64_t address, int bytes, Access access) {
  const uint32_t first = offset_of(address, bytes, access.thread), end = first + bytes;
  Cell* const cells = cells_.data();
  for (uint32_t offset = first; offset < end;) {
    require_value(offset, access);
    // Neighbouring bytes nearly always have the same history, and so need no check of their own.
    const Cell before = cells[offset];
    const Access after = merged(before.read, access);
    do {
      cells[offset++].read = after;
    } while (offset < end && std::memcmp(&cells[offset], &before, sizeof before) == 0);
  }
  return &bytes_[first];
}

const uint8_t* SharedMemory::read(uint64_t address, int bytes, int thread) {
  return read(address, bytes, now(thread));
}

const uint8_t* SharedMemory::read_for_warp(uint64_t address, int bytes, int thread) {
  return read(address, bytes, now(thread, Kind::plain, Spread::warp));
}

inline void SharedMemory::record_write(uint32_t offset, Access access) {
  Access& write = cells_[offset].write;
  if (access.kind == Kind::plain && is_unordered(write, access)) {
    if (write.kind == Kind::plain) joint_writers_.insert(writer_key(offset, write.thread));
    joint_writers_.insert(writer_key(offset, access.thread));
  }
  write = merged(write, access);
  if (copies_in_flight_[offset] != 0) write.kind = Kind::in_flight;
}

void SharedMemory::write(uint64_t address, int bytes, Access access, const uint8_t* values) {
  const uint32_t first = offset_of(address, bytes, access.thread);
  for (uint32_t offset = first; offset < first + bytes; ++offset, ++values) {
    const Cell& cell = cells_[offset];
    if (copies_in_flight_[offset] != 0 || is_unordered(cell.write, access)) {
      if (bytes_[offset] != *values || cell.write.kind == Kind::atomic)
        race(offset, cell.write, "wrote", access);
    } else if (is_unordered(cell.read, access)) {
      race(offset, cell.read, "read", access);
    }
    bytes_[offset] = *values;
    copies_in_flight_[offset] += access.kind == Kind::in_flight;
    record_write(offset, access);
  }
}

void SharedMemory::write(uint64_t address, int bytes, int thread, const uint8_t* values) {
  write(address, bytes, now(thread), values);
}

void SharedMemory::start_copy(uint64_t address, int bytes, int thread, const uint8_t* values) {
  write(address, bytes, now(thread, Kind::in_flight), values);
}

void SharedMemory::finish_copy(uint64_t address, int bytes, int thread) {
  const uint32_t first = offset_of(address, bytes, thread);
  for (uint32_t offset = first; offset < first + bytes; ++offset) {
    --copies_in_flight_[offset];
    record_write(offset, now(thread));
  }
}

uint8_t* SharedMemory::update_atomically(uint64_t address, int bytes, int thread) {
  const Access access = now(thread, Kind::atomic);
  const uint32_t first = offset_of(address, bytes, thread);
  for (uint32_t offset = first; offset < first + bytes; ++offset) {
    require_value(offset, access);
    if (is_unordered(cells_[offset].read, access)) race(offset, cells_[offset].read, "read", access);
    record_write(offset, access);
  }
  return &bytes_[first];
}

}  // namespace ptx
