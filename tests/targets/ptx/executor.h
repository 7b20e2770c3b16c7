#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tests/targets/ptx/counters.h"

/// Runs PTX on the CPU, a warp at a time, and refuses much that hardware lets pass.
namespace ptx {

/// PTX that is not understood, or a launch that breaks a rule.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The size of each block of global memory, by its address. Device addresses are the host's.
using Allocations = std::map<uint64_t, uint64_t>;
using Extents = std::array<uint32_t, 3>;

constexpr uint32_t default_shared_bytes = 48 * 1024;
/// What every GPU since compute capability 8.0 can give to a block.
constexpr uint32_t most_shared_bytes = 99 * 1024;

struct Program;

struct Entry {
  std::string name;
  std::string_view text;
  std::vector<uint32_t> parameter_bytes;
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_limit = 0;  ///< A caller may change it, as with cuFuncSetAttribute.
  const Program* program = nullptr;
};

class Module {
 public:
  /// Decodes all entries. Throws a Fault for anything that it does not know.
  explicit Module(std::string text);
  Module(const Module&) = delete;
  ~Module();

  /// Null if there is none.
  Entry* find(std::string_view name);

 private:
  friend class Parser;

  std::string text_;
  std::list<Entry> entries_;
  std::list<Program> programs_;
  std::list<std::vector<uint8_t>> variables_;
};

struct Geometry {
  Extents blocks{1, 1, 1}, threads{1, 1, 1};
  uint32_t shared_bytes = 0;
};

/// Throws a Fault if the launch is beyond the limits of the device or of the entry.
void check_limits(const Entry& entry, const Geometry& geometry);

/// Runs the blocks in turn. `arguments` has the address of each. A Fault names the entry, the instruction,
/// the block and the thread.
Counters launch(const Entry& entry, const Geometry& geometry, const void* const* arguments,
                const Allocations& memory);

}  // namespace ptx
