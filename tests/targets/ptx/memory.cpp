// Instructions that access memory, with their checks and counters.

#include <cstring>
#include <span>

#include "tests/targets/ptx/instructions.h"
#include "tests/targets/ptx/numbers.h"

namespace ptx {
namespace {

constexpr int widest_access = 16, sector_bytes = 32, phase_bytes = 128, bank_bytes = 4;

/// Where a space lies among the generic addresses. The windows are above all addresses of the host.
constexpr unsigned window_shift = 56;
constexpr uint64_t window_of(Space space) {
  return space == Space::shared || space == Space::local ? static_cast<uint64_t>(space) << window_shift : 0;
}

uint64_t address_in(const Warp& warp, const Address& address, int lane) {
  const uint64_t sum =
      warp.registers[address.base][lane] + warp.registers[address.index][lane] + address.offset;
  return address.has_32_bits ? static_cast<uint32_t>(sum) : sum;
}

/// What one instruction of a warp does to memory through one address operand.
class Access {
 public:
  Access(Warp& warp, const Address& address, Space space, int bytes)
      : warp_(warp), device_(warp.device), operand_(address), space_(space), bytes_(bytes) {}

  /// Reads only the first `bytes`.
  const uint8_t* read(int lane, int bytes) {
    const auto [space, address] = locate(lane);
    if (space == Space::shared) return device_.shared.read(address, bytes, warp_.first_thread + lane);
    if (space == Space::global) device_.counters.bytes_read += bytes;
    return unshared(space, address, bytes, lane);
  }

  void write(int lane, const uint8_t* values) {
    const auto [space, address] = locate(lane);
    if (space == Space::shared)
      return device_.shared.write(address, bytes_, warp_.first_thread + lane, values);
    if (space == Space::global) device_.counters.bytes_written += bytes_;
    std::memcpy(unshared(space, address, bytes_, lane), values, bytes_);
  }

  /// Counts as a write.
  uint8_t* update(int lane) {
    const auto [space, address] = locate(lane);
    if (space == Space::shared)
      return device_.shared.update_atomically(address, bytes_, warp_.first_thread + lane);
    if (space == Space::global) device_.counters.bytes_written += bytes_;
    return unshared(space, address, bytes_, lane);
  }

  uint64_t shared_address(int lane) {
    const auto [space, address] = locate(lane);
    if (space != Space::shared) throw Violation(lane, "the address is not in shared memory");
    return address;
  }

  /// Adds the accesses so far to the counters.
  void count(uint64_t Counters::* sectors) {
    const std::span touched(sectors_.data(), sector_count_);
    if (!std::ranges::is_sorted(touched)) std::ranges::sort(touched);
    device_.counters.*sectors += std::unique(touched.begin(), touched.end()) - touched.begin();
    if (shared_lanes_ != 0) count_conflicts();
  }

 private:
  std::pair<Space, uint64_t> locate(unsigned lane) {
    uint64_t address = address_in(warp_, operand_, lane);
    Space space = space_;
    if (space == Space::generic) {
      space = static_cast<Space>(address >> window_shift);
      if (window_of(space) == 0) space = Space::global;
      address -= window_of(space);
    }
    if ((address & (bytes_ - 1)) != 0)
      throw Violation(lane, "address 0x", std::hex, address, std::dec, " is misaligned for ", bytes_,
                      " bytes");
    if (space == Space::global) sectors_[sector_count_++] = address / sector_bytes;
    if (space == Space::shared) {
      shared_lanes_ |= 1U << lane;
      shared_addresses_[lane] = address;
    }
    return {space, address};
  }

  uint8_t* unshared(Space space, uint64_t address, int bytes, int lane) {
    if (space == Space::local || space == Space::param) {
      const uint64_t size = space == Space::local ? device_.program.local_bytes : device_.parameters.size();
      if (address >= size || address + bytes > size)
        throw Violation(lane, space == Space::local ? "local" : "parameter", " address ", address,
                        " is out of bounds");
      return space == Space::local ? &warp_.local[lane * size + address] : &device_.parameters[address];
    }
    if (!block_holds(address, bytes)) find_block(space, address, bytes, lane);
    return reinterpret_cast<uint8_t*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  bool block_holds(uint64_t address, int bytes) const {
    const uint64_t offset = address - block_.first;
    return offset < block_.second && offset + bytes <= block_.second;
  }

  void find_block(Space space, uint64_t address, int bytes, int lane) {
    const auto finds = [&](const Allocations& blocks) {
      const auto after = blocks.upper_bound(address);
      if (after != blocks.begin()) block_ = *std::prev(after);
      return block_holds(address, bytes);
    };
    if (finds(device_.program.variables) || (space == Space::global && finds(device_.memory))) return;
    const std::string nearest =
        block_.second == 0 ? ""
                           : joined(", at byte ", address - block_.first, " of a block of ", block_.second);
    throw Violation(lane, "global address 0x", std::hex, address, " is out of bounds", nearest);
  }

  /// Lanes that ask for the same word share a wavefront.
  void count_conflicts() {
    const unsigned unit = std::max<unsigned>(bytes_, bank_bytes), lanes = phase_bytes / unit,
                   shift = std::countr_zero(unit);
    for (unsigned first = 0; first < warp_size; first += lanes) {
      uint32_t units[warp_size][warp_size];
      uint8_t depths[warp_size] = {}, deepest = 1;
      for_lanes(shared_lanes_ & all_lanes >> (warp_size - lanes) << first, [&](int lane) {
        const uint32_t wanted = shared_addresses_[lane] >> shift, bank = wanted & (lanes - 1);
        uint32_t* const end = units[bank] + depths[bank];
        if (std::find(units[bank], end, wanted) != end) return;
        *end = wanted;
        deepest = std::max(deepest, ++depths[bank]);
      });
      device_.counters.bank_conflicts += deepest - 1;
    }
  }

  Warp& warp_;
  Device& device_;
  const Address operand_;
  const Space space_;
  const unsigned bytes_;
  std::pair<uint64_t, uint64_t> block_;  ///< The last one found.
  std::array<uint64_t, warp_size> sectors_;
  int sector_count_ = 0;
  std::array<uint32_t, warp_size> shared_addresses_;
  Mask shared_lanes_ = 0;
};

template <typename T>
T value_at(const uint8_t* bytes, int index = 0) {
  T value;
  std::memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

template <typename T>
void load(const Instruction& instruction, Warp& warp, Mask active) {
  const int count = instruction.operand_count, bytes = count * sizeof(T);
  Access access(warp, instruction.addresses[0], instruction.space, bytes);
  for_lanes(active, [&](int lane) {
    const uint8_t* values = access.read(lane, bytes);
    for (int i = 0; i < count; ++i) warp.operand(instruction, i)[lane] = to_bits(value_at<T>(values, i));
  });
  access.count(&Counters::sectors_read);
}

template <typename T>
void store(const Instruction& instruction, Warp& warp, Mask active) {
  const int count = instruction.operand_count;
  Access access(warp, instruction.addresses[0], instruction.space, count * sizeof(T));
  for_lanes(active, [&](int lane) {
    T values[4];
    for (int i = 0; i < count; ++i) values[i] = from_bits<T>(warp.operand(instruction, i)[lane]);
    access.write(lane, reinterpret_cast<const uint8_t*>(values));
  });
  access.count(&Counters::sectors_written);
}

/// Both atom and red, which has no result. `Update` takes the value in memory and the last two operands.
template <typename T, typename Update>
void update_atomically(const Instruction& instruction, Warp& warp, Mask active) {
  const bool flushes = std::is_same_v<T, float> && instruction.space != Space::shared;
  const auto flush = [&](T value) { return flushes ? flushed(value) : value; };
  const int last = instruction.operand_count - 1;
  Access access(warp, instruction.addresses[0], instruction.space, sizeof(T));
  for_lanes(active, [&](int lane) {
    const auto operand = [&](int i) { return flush(from_bits<T>(warp.operand(instruction, i)[lane])); };
    uint8_t* bytes = access.update(lane);
    const T before = value_at<T>(bytes);
    const T after = flush(Update{}(flush(before), operand(std::max(last - 1, 0)), operand(last)));
    std::memcpy(bytes, &after, sizeof after);
    if (last > 0) warp.operand(instruction, 0)[lane] = to_bits(before);
  });
  access.count(&Counters::sectors_written);
}

/// Each eight lanes give the rows of a matrix, and each four lanes get a row, or a column if `transposes`.
template <bool transposes>
void load_matrices(const Instruction& instruction, Warp& warp, Mask /*active*/) {
  constexpr int row_bytes = 16;
  Access access(warp, instruction.addresses[0], instruction.space, row_bytes);
  const uint8_t* rows[warp_size] = {};
  for (int lane = 0; lane < 8 * instruction.operand_count; ++lane)
    rows[lane] =
        warp.device.shared.read_for_warp(access.shared_address(lane), row_bytes, warp.first_thread + lane);
  for (int matrix = 0; matrix < instruction.operand_count; ++matrix) {
    const auto element = [&](int i, int j) -> uint32_t {
      return value_at<uint16_t>(rows[8 * matrix + (transposes ? j : i)], transposes ? i : j);
    };
    for (int lane = 0; lane < warp_size; ++lane)
      warp.operand(instruction, matrix)[lane] =
          element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16U;
  }
  access.count(&Counters::sectors_read);
}

/// The variant is the least size that the cache level allows.
void start_copy(const Instruction& instruction, Warp& warp, Mask active) {
  const uint32_t bytes = warp.operand(instruction, 0)[0];
  if (bytes < instruction.variant || bytes > widest_access || !std::has_single_bit(bytes))
    throw Violation(std::countr_zero(active), "it cannot copy ", bytes, " bytes");
  Access to(warp, instruction.addresses[0], Space::shared, bytes),
      from(warp, instruction.addresses[1], Space::global, bytes);
  for_lanes(active, [&](int lane) {
    const uint32_t source_bytes = warp.operand(instruction, instruction.operand_count - 1)[lane];
    if (source_bytes > bytes) throw Violation(lane, "the source's size ", source_bytes, " is above ", bytes);
    uint8_t values[widest_access] = {};
    if (source_bytes != 0) std::memcpy(values, from.read(lane, source_bytes), source_bytes);
    const uint64_t address = to.shared_address(lane);
    warp.device.shared.start_copy(address, bytes, warp.first_thread + lane, values);
    Copies& copies = warp.copies[lane];
    copies.pending.push_back({static_cast<uint32_t>(address), bytes, copies.open_group});
  });
  from.count(&Counters::sectors_read);
  to.count(&Counters::sectors_written);
}

void commit_copies(const Instruction& /*instruction*/, Warp& warp, Mask active) {
  for_lanes(active, [&](int lane) { ++warp.copies[lane].open_group; });
}

/// Without an operand it commits, and waits for all.
void wait_for_copies(const Instruction& instruction, Warp& warp, Mask active) {
  if (instruction.operand_count == 0) commit_copies(instruction, warp, active);
  const int64_t groups_left = instruction.operand_count == 0 ? 0 : warp.operand(instruction, 0)[0];
  for_lanes(active, [&](int lane) {
    auto& [pending, open_group] = warp.copies[lane];
    auto copy = pending.begin();
    for (; copy != pending.end() && copy->group < open_group - groups_left; ++copy)
      warp.device.shared.finish_copy(copy->address, copy->bytes, warp.first_thread + lane);
    pending.erase(pending.begin(), copy);
  });
}

template <bool to_generic>
void convert_address(const Instruction& instruction, Warp& warp, Mask active) {
  const uint64_t shift = to_generic ? window_of(instruction.space) : -window_of(instruction.space);
  for_lanes(active, [&](int lane) {
    warp.operand(instruction, 0)[lane] = warp.operand(instruction, 1)[lane] + shift;
  });
}

void take_address(const Instruction& instruction, Warp& warp, Mask active) {
  for_lanes(active, [&](int lane) {
    warp.operand(instruction, 0)[lane] = address_in(warp, instruction.addresses[0], lane);
  });
}

template <typename T>
void add_transfers(Table& table, std::initializer_list<const char*> types) {
  for (const char* type : types) {
    for (const auto& [vector, count] : {std::pair{"", 1}, {".v2", 2}, {".v4", 4}}) {
      if (count * sizeof(T) > widest_access) continue;
      table[joined("ld", vector, type, ' ', count, 'a')] = {load<T>};
      table[joined("st", vector, type, " a", count)] = {store<std::make_unsigned_t<T>>};
    }
  }
}

template <typename T, typename Update>
void add_atomic(Table& table, const std::string& name, Update /*update*/) {
  const Row row = {update_atomically<T, Update>};
  if (name.starts_with("cas.")) {
    table["atom." + name + " 1a11"] = row;
  } else {
    table["atom." + name + " 1a1"] = table["red." + name + " a1"] = row;
  }
}

template <typename T>
void add_integer_atomics(Table& table, const std::string& type) {
  add_atomic<T>(table, "add." + type, [](T old, T, T b) -> T { return to_bits(old) + to_bits(b); });
  add_atomic<T>(table, "min." + type, [](T old, T, T b) { return std::min(old, b); });
  add_atomic<T>(table, "max." + type, [](T old, T, T b) { return std::max(old, b); });
}

template <typename T>
void add_bit_atomics(Table& table, const std::string& type) {
  add_atomic<T>(table, "cas." + type, [](T old, T expected, T b) { return old == expected ? b : old; });
  add_atomic<T>(table, "exch." + type, [](T, T, T b) { return b; });
  add_atomic<T>(table, "and." + type, [](T old, T, T b) -> T { return old & b; });
  add_atomic<T>(table, "or." + type, [](T old, T, T b) -> T { return old | b; });
  add_atomic<T>(table, "xor." + type, [](T old, T, T b) -> T { return old ^ b; });
}

}  // namespace

void add_memory(Table& table) {
  add_transfers<uint8_t>(table, {".b8", ".u8"});
  add_transfers<uint16_t>(table, {".b16", ".u16"});
  add_transfers<uint32_t>(table, {".b32", ".u32", ".f32"});
  add_transfers<uint64_t>(table, {".b64", ".u64", ".s64", ".f64"});
  add_transfers<int8_t>(table, {".s8"});
  add_transfers<int16_t>(table, {".s16"});
  add_transfers<int32_t>(table, {".s32"});
  add_integer_atomics<int32_t>(table, "s32");
  add_integer_atomics<uint32_t>(table, "u32");
  add_integer_atomics<int64_t>(table, "s64");
  add_integer_atomics<uint64_t>(table, "u64");
  add_bit_atomics<uint16_t>(table, "b16");
  add_bit_atomics<uint32_t>(table, "b32");
  add_bit_atomics<uint64_t>(table, "b64");
  const auto add = [](auto old, auto /*unused*/, auto term) { return old + term; };
  add_atomic<float>(table, "add.f32", add);
  add_atomic<double>(table, "add.f64", add);
  add_atomic<F16>(table, "add.noftz.f16", add);
  for (const int count : {1, 2, 4}) {
    // The shape may come first or last.
    for (const auto& [first, last] : {std::pair{".m8n8", ""}, {"", ".m8n8"}}) {
      const std::string name = joined("ldmatrix.sync.aligned", first, ".x", count);
      table[joined(name, last, ".b16 ", count, 'a')] = {load_matrices<false>, 0, Flow::warp};
      table[joined(name, ".trans", last, ".b16 ", count, 'a')] = {load_matrices<true>, 0, Flow::warp};
    }
  }
  for (const char* rest :
       {".shared.global aa1", ".shared.global aa11", ".shared::cta.global aa1", ".shared::cta.global aa11"}) {
    table[joined("cp.async.ca", rest)] = {start_copy, 4};
    table[joined("cp.async.cg", rest)] = {start_copy, 16};
  }
  table["cp.async.commit_group "] = {commit_copies};
  table["cp.async.wait_group 1"] = table["cp.async.wait_all "] = {wait_for_copies};
  table["cvta.u64 11"] = {convert_address<true>};
  table["cvta.to.u64 11"] = {convert_address<false>};
  for (const char* type : {"u32", "b32", "u64", "b64"}) table[joined("mov.", type, " 1a")] = {take_address};
}

}  // namespace ptx
