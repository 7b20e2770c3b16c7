#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "generators/halide_ir.h"
#include "schedules/gpu/ptx.h"
#include "schedules/gpu/tiling.h"

namespace primfuse::gpu {

using Exprs = std::vector<Expr>;

/// Elements in global memory, in shared memory or in a register. A bool lies in a byte.
struct Memory {
  std::string name;
  Halide::Type type;
  int first = 0;

  /// A constant that is added here, and not to an index, becomes part of the instruction.
  Memory from(int element) const { return {name, type, first + element}; }
};

/// What all threads of one launch run.
struct Grid {
  ir::Stmt body;  ///< Within the loops over its blocks and threads.
  Expr blocks;
  int threads, shared_bytes;
};

/// Writes down, in Halide's IR, what one thread of a block does.
class Thread {
 public:
  explicit Thread(const Halide::Target& target, int threads = block_threads)
      : target_(target), threads_(threads) {}

  const Halide::Target& target() const { return target_; }
  int threads() const { return threads_; }
  /// Both are uint32.
  static Expr index();
  static Expr block();

  /// Computes the value here, once. The result is valid until the present loop or branch ends.
  Expr let(const Expr& value);
  /// Names the present loop or branch.
  int scope() const { return scopes_.back().id; }
  bool is_open(int scope) const;

  Memory variable(const Expr& initial);
  /// Aligned for the widest access.
  Memory shared(Halide::Type type, int count);
  /// Later shared memory takes the place of all the earlier. A barrier must lie between their uses.
  void release_shared() { shared_in_use_ = 0; }
  Expr load(const Memory& memory, const Expr& index = 0);
  void store(const Memory& memory, const Expr& index, const Expr& value);
  /// One access of 16 bytes or fewer. `number` counts in such accesses, and not in elements.
  Exprs load_lanes(const Memory& memory, const Expr& number, int lanes);
  void store_lanes(const Memory& memory, const Expr& number, const Exprs& values);

  /// The byte at which an element lies: within shared memory, or else as a global address.
  static Expr address_of(const Memory& memory, const Expr& index);

  /// Runs one that has no result.
  void run(const ptx::Instruction& instruction, const Exprs& operands = {});
  /// Gives the word `result` of one that depends on nothing but its operands.
  static Expr computed(const ptx::Instruction& instruction, const Exprs& operands);
  /// Gives the four words of its result.
  Exprs evaluate(const ptx::Instruction& instruction, const Exprs& operands);

  /// The count and the variable are uint32.
  void loop(const Expr& count, const std::function<void(const Expr&)>& body);
  void when(const Expr& condition, const std::function<void()>& body);

  // All threads of the block must reach these.
  void barrier();
  /// The values of `count` threads that lie `step` apart, this one among them, in the order of their indices.
  /// Both are powers of two. It goes through shared memory.
  Exprs gather(const Expr& value, int step, int count);
  /// The value of the thread whose index differs in the one bit of `mask`.
  Expr exchange(const Expr& value, int mask);
  /// The value of a thread of the same warp.
  Expr from_lane(const Expr& value, const Expr& lane);

  Grid finish(const Expr& blocks) &&;

 private:
  using Stmt = ir::Stmt;

  struct Scope {
    int id;
    std::vector<std::function<Stmt(Stmt)>> heads;  ///< Each wraps the rest, which may be undefined.
  };

  std::string fresh_name() { return "v" + std::to_string(names_++); }
  void append(const Stmt& statement);
  Stmt within(const std::function<void()>& body);
  Stmt close_scope();
  Expr shuffle(const std::string& mode, const Expr& value, const Expr& source);
  /// Where each thread's value lies, at its index, once all have given theirs.
  Memory publish(const Expr& value);

  Halide::Target target_;
  int threads_;
  std::vector<Scope> scopes_{{0}};
  int names_ = 1;
  int shared_in_use_ = 0, shared_bytes_ = 0;
  std::optional<int> exchange_area_;
  int exchanges_ = 0;  ///< Through shared memory.
};

inline Expr as_index(const Expr& count) { return Halide::cast<uint32_t>(count); }
/// Of uint32, by a divisor that is not 0. Halide's own division would test for that.
Expr quotient(const Expr& a, const Expr& b);
Expr remainder(const Expr& a, const Expr& b);
inline Expr ceil_quotient(const Expr& a, const Expr& b) { return quotient(as_index(a) + as_index(b) - 1, b); }

}  // namespace primfuse::gpu
