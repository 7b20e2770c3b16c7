#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "machine/target_machine.h"
#include "passes/carry/carry.h"
#include "passes/fusion/kernel.h"
#include "passes/rewrites/name_patterns.h"

namespace primfuse {

/// A dense tensor in memory. A cursor has no memory of its own: a loop points it into another buffer.
/// A link is one strip of a tensor within a chain, in the scratch of the thread that has that strip.
struct Buffer {
  enum class Home { input, output, constant, workspace, cursor, link, carry };

  Home home;
  int index;  ///< Into the plan's inputs, outputs, constants, slots, cursors or carried tensors, or a chain's
              ///< link_offsets.
  DType dtype;
  Dim elements;
  /// Found dims decide its size, so a Reserve finds its memory. Such an output is a pf_result.
  bool is_late = false;
  std::optional<Dim> most_elements;  ///< Of a late one, in terms of the caller's dims.
};

/// A part of the workspace. Buffers that are never live together share one.
struct Slot {
  Dim bytes;             ///< For the buffers whose sizes are known at entry.
  Dim most_bytes;        ///< Also for the late ones that have a bound. A workspace of the caller's has these.
  bool is_late = false;  ///< A Reserve may move it to the heap.
};

inline constexpr int max_strip_rank = 4;

/// How a chain's work is cut. With the extents [heads, rows], a strip is one head and a run of its rows. Only
/// the last axis has runs.
struct Strips {
  Shape extents;
  Dim shortest;  ///< A shorter run would not repay a thread.
  Dim longest;
};

/// One call of a kernel. A kernel does nothing if its result is empty.
struct Launch {
  int kernel;
  std::vector<int> buffers;  ///< The plan's buffer for each of the kernel's.
  std::vector<Dim> sizes;    ///< The value of each of the kernel's sizes.
  /// If not empty, the last buffer is one bool: where it comes out true, the run ends with this error.
  std::string failure;
  std::string origin;
  std::vector<std::string> refusals;  ///< Why each computed operand is not fused into this kernel.

  std::optional<int> chain;
  /// From a size to the strip's variable that gives it: i for the start along axis i, or max_strip_rank for
  /// the length of the run. `sizes` has their values for a first, longest strip.
  std::map<int, int> strip_variables;

  std::vector<Dim> offsets;  ///< For each buffer, the element that the kernel sees as its first.
};

/// Launches that a thread makes in turn for one strip.
struct Chain {
  Strips strips;
  std::vector<int> launches;
  std::vector<Dim> link_offsets;  ///< In bytes: where each link starts, and where the last ends.
};

/// What a driver does, in order. The ints are buffers.
namespace statement {

struct Call {
  int launch;
};

struct RunChain {
  int chain;
};

/// Only on a GPU. A CPU sorts in a kernel.
struct Sort {
  int keys, positions;
  Dim rows, length, count;
};

struct Copy {
  int from, to;
  Dim elements;
};

struct Draw {
  int key;
};

/// Notes the value of a found dim: a size, or the i64 in a buffer. Sizes follow it only from its Measure on.
struct Find {
  AtomPtr dim;
  std::variant<int, Dim> value;
};

/// Works out the sizes of these dims' stages, and checks them.
struct Measure {
  std::vector<AtomPtr> dims;
  std::string origin;
  std::vector<Constraint> checks;
  std::vector<Dim> limits;
};

/// Gives a late buffer room. What it held is lost.
struct Reserve {
  int buffer;
  Dim elements;
};

/// In iteration i, makes `part` element i of the first axis of the late buffer `whole`.
struct Append {
  int part, whole;
  AtomPtr count;              ///< If it is there, it becomes i + 1.
  std::vector<Find> extents;  ///< Each iteration must give them the same values.
};

struct Any;

struct Block {
  std::vector<Constraint> checks;  ///< Beyond those that hold around the block.
  std::vector<Dim> limits;         ///< As for the plan.
  std::vector<Any> statements;
};

struct If {
  int condition;
  std::optional<Dim> decision;  ///< The same as 0 or 1, where the dims give it.
  Block then, otherwise;
};

struct Loop {
  /// The body reads `current` and writes `next`, which take turns in `result` and `spare`.
  struct Carried {
    int initial, current, next, result, spare;
  };
  /// In iteration i, `part` is element i of the first axis of `whole`.
  struct Sliced {
    int whole, part;
  };

  LoopControl control;
  int index;
  std::vector<Carried> carried;
  std::vector<Sliced> sliced, stacked;
  Block body;
};

struct Any {
  std::variant<Call, RunChain, Sort, Copy, Draw, Find, Measure, Reserve, Append, Keep, If, Loop> action;
};

}  // namespace statement

/// Everything that a driver does, in terms of the caller's dims.
struct Plan {
  std::string name;
  std::vector<Dim> dims;  ///< The symbols that the caller supplies, with their ranges.
  std::vector<Port> inputs, outputs;
  std::vector<PortPair> states;  ///< The caller may give one buffer for the two.
  std::vector<Carried> carried;
  DimValues fixed_dims;  ///< Those of the caller's for which the checks allow one value.
  std::vector<AtomPtr> found_dims;
  std::map<int, std::string> finders;  ///< Where each of those comes from, by its stage.
  std::vector<Constraint> checks;
  /// Each must lie within +-max_extent. Once the checks and these hold, no kernel's address or count
  /// overflows.
  std::vector<Dim> limits;

  std::vector<Array> constants;
  std::vector<Buffer> buffers;  ///< Those of the inputs come first, and then those of the outputs.
  std::vector<Slot> slots;
  /// For each late output, the slot that takes it where the caller's buffer cannot.
  std::map<int, int> output_slots;
  std::vector<Kernel> kernels;   ///< All different.
  std::vector<Launch> launches;  ///< In the order that `body` names them.
  std::vector<Chain> chains;
  int cursors = 0;
  statement::Block body;
};

/// What takes time in a driver, apart from its launches.
enum class Chore { sort, copy };
inline constexpr std::string_view chore_names[] = {"sort", "copy"};

/// A library with clocks has one for each launch, then one for each kernel, and then one for each chore. The
/// last ones hold the values of the found dims.
inline size_t clock_of(const Plan& plan, Chore chore) {
  return plan.launches.size() + plan.kernels.size() + static_cast<size_t>(chore);
}

inline size_t clock_of_found_dim(const Plan& plan, size_t dim) {
  return clock_of(plan, {}) + std::size(chore_names) + dim;
}

struct PlanOptions {
  bool fuse = true;  ///< Otherwise each primitive is a kernel of its own.
  Target target = portable_target;
  std::map<std::string, std::string> states;   ///< From the name of an input to that of its output.
  bool replaceable_weights = false;            ///< Even those of one value stay out of the kernels.
  std::map<std::string, std::string> carries;  ///< As `states`.
  bool half_caches = false;                    ///< A carried f32 tensor that grows in place is kept in f16.
  TargetMachine machine = describe(target);    ///< The passes decide from this alone.
};

/// Simplifies, fuses and lays out a graph of primitives.
Plan make_plan(const Graph& graph, const PlanOptions& options = {});

/// The statements in order, with their kernels, buffers and refusals.
std::string to_text(const Plan& plan);

}  // namespace primfuse
