#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/ops.h"
#include "machine/target_machine.h"

namespace primfuse {

/// offset + sum(strides[axis] * coordinate[axis]), over the axes of a kernel. Any chain of views that
/// a kernel contains is reduced to this.
struct Affine {
  Dim offset;
  std::vector<Dim> strides;

  bool operator==(const Affine&) const = default;
};

/// The back ends read packed operands in this one layout.
inline constexpr int panel_width = cache_line_panels.panel_columns;
inline constexpr int packed_columns = cache_line_panels.padded_columns;

/// What one step of a kernel's body computes.
namespace step {

struct Load {
  /// Coordinate c of `axis` adds (c / panel_width) * stride + c % panel_width to the address.
  struct Panels {
    int axis;
    int64_t stride;
    /// If set, the buffer holds u32. The stride of the last reduced axis then leads to its next word.
    std::optional<WordLayout> words;
    bool operator==(const Panels&) const = default;
  };

  int buffer;
  Affine address;
  std::optional<Panels> panels;
  bool operator==(const Load&) const = default;
};

/// Loads from address + operand * stride. The operand counts from the end if it is negative, and is
/// clamped to [0, extent).
struct Gather {
  int buffer;
  Affine address;
  Dim stride, extent;
  bool operator==(const Gather&) const = default;
};

struct Literal {
  Scalar value;
  bool operator==(const Literal&) const = default;
};

/// An i64 made of coordinates and sizes.
struct Index {
  Affine value;
  bool operator==(const Index&) const = default;
};

/// elementwise_pow with a constant exponent.
struct Power {
  Scalar exponent;
  bool operator==(const Power&) const = default;
};

/// Gives operand i where the coordinate of `axis` is i.
struct Concat {
  int axis;
  bool operator==(const Concat&) const = default;
};

/// Gives the operand where the coordinate c of `axis` is start + stride * c instead. See stencil.h.
struct Shift {
  int axis;
  Dim start, stride;
  bool operator==(const Shift&) const = default;
};

/// Whether the coordinate of `axis` is in [0, extent). A pad is a `where` on this.
struct Inside {
  int axis;
  Dim extent;
  bool operator==(const Inside&) const = default;
};

/// Gives the operand at the nearest coordinate of `axis` in [0, extent).
struct Edge {
  int axis;
  Dim extent;
  bool is_guard = false;  ///< It only keeps a read within its tensor. No result shows its value outside.
  int64_t margin = 0;     ///< Of any other: the furthest outside that a result needs it.
  bool operator==(const Edge&) const = default;
};

/// Combines the operand over all reduced axes. After a dot, it sums over the axes that count blocks.
struct Reduce {
  ScalarOp op;
  bool operator==(const Reduce&) const = default;
};

/// Sums the product of two operands over the depth axes. Each is a load, or a few cheap steps over loads.
struct Dot {
  bool operator==(const Dot&) const = default;
};

/// Attention has two reduced axes: the keys, and then the depth of a query. This sums the product of two
/// loads, the query and the key, over the depth.
struct Scores {
  bool operator==(const Scores&) const = default;
};

/// Of (logit, value), where the value is a load. Sums softmax(logit) * value over the keys.
struct Attend {
  bool operator==(const Attend&) const = default;
};

/// Combines the operand from the start of the one reduced axis up to each coordinate.
struct Scan {
  ScalarOp op;
  bool operator==(const Scan&) const = default;
};

/// Of (key, value, rank), where `rank` is an Index. Gives the value where the key is the least but `rank`
/// along the one reduced axis. All sorts of a kernel have the same key and rank.
struct Sort {
  bool operator==(const Sort&) const = default;
};

/// Of (update, index). The update goes to the store's address + index * stride, in the order of the reduced
/// axes. The index is wrapped and clamped as for Gather.
struct Scatter {
  std::optional<ScalarOp> combine;
  Dim stride, extent;
  bool operator==(const Scatter&) const = default;
};

}  // namespace step

using StepId = int;

/// Half types appear only where they are loaded, moved or cast: arithmetic is on wide values.
struct Step {
  using Action =
      std::variant<step::Load, step::Gather, step::Literal, step::Index, Elementwise, step::Power, Cast,
                   Bitcast, step::Concat, step::Reduce, step::Dot, step::Scores, step::Attend, step::Scan,
                   step::Scatter, step::Sort, step::Shift, step::Inside, step::Edge>;

  Action action;
  std::vector<StepId> operands;
  DType dtype;

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&action);
  }
  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(action);
  }
  bool operator==(const Step&) const = default;
};

struct Store {
  StepId step;
  int buffer;
  Affine address;
  bool operator==(const Store&) const = default;
};

struct LoopAxis {
  Dim extent;
  bool reduced = false;
  /// A reduced axis that a dot leaves to the sum after it. So each block of its depth can have a scale.
  bool counts_blocks = false;
  bool operator==(const LoopAxis&) const = default;
};

enum class KernelKind {
  map,  ///< No axis is reduced.
  row,  ///< Reductions over the same axes, and the maps around them.
  dot,  ///< One dot, perhaps a sum over its blocks, and the maps after it.
  scan,
  scatter,
  sort,
  stencil,    ///< A map with shifts or pads.
  attention,  ///< Two dots with a softmax between them. Only for a GPU.
};

/// One loop nest over flat buffers. Its dims are polynomials over `sizes`, which are arguments like its
/// buffers. It knows nothing of the graph that it came from, so the equal layers of a model compile once.
struct Kernel {
  std::vector<LoopAxis> axes;  ///< Outermost first. None has the constant extent 1.
  std::vector<Step> steps;     ///< Operands come first.
  std::vector<Store> stores;
  std::vector<DType> buffers;  ///< Those that it reads, then those that it stores to.
  std::vector<Dim> sizes;      ///< Symbols, whose values fit in int32.
  /// The sizes that are 0 where a dynamic dim is 1 and is broadcast, and otherwise 1.
  std::vector<Dim> broadcast_flags;
  /// From a buffer that it reads to one that it stores, where the two may be one. Each element is then read
  /// before it is stored, and never again.
  std::map<int, int> in_place;

  KernelKind kind() const;
  /// Whether the reduced axes run in order and update the result in place, as in a scan or a scatter.
  bool updates() const { return kind() == KernelKind::scan || kind() == KernelKind::scatter; }
  int rank() const { return static_cast<int>(axes.size()); }
  /// In order.
  Axes kept_axes() const;
  Axes reduced_axes() const;
  /// The reduced axes that count blocks, and the others.
  Axes block_axes() const;
  Axes depth_axes() const;
  Dim extent_of(const Axes& some) const;
  StepId add(Step step);
  bool operator==(const Kernel&) const = default;
};

/// Innermost first, as Halide counts.
inline Axes reversed(const Axes& axes) { return {axes.rbegin(), axes.rend()}; }

/// For each step, the axes along which it varies, in order.
std::vector<Axes> varying_axes(const Kernel& kernel);
/// The step and all that it is computed from, in order.
std::vector<StepId> steps_beneath(const Kernel& kernel, StepId id);
/// The axes along which any store moves, in order.
Axes stored_axes(const Kernel& kernel);
/// The axes with a stride other than 0.
Axes axes_of(const Affine& affine);
/// The address or value of a Load, Gather or Index; otherwise null.
const Affine* affine_of(const Step& step);
Affine* affine_of(Step& step);
/// The buffer of a Load or a Gather; otherwise null.
int* buffer_read_by(Step& step);
bool is_costly(const Step& step);
inline bool is_reduction(const Step& step) { return step.is<step::Reduce>() || step.is<step::Dot>(); }
/// Of a product or a square.
std::optional<std::pair<StepId, StepId>> factors_of(const Step& step);
/// The two loads, if the step sums the products of bytes of one type in i32 or i64.
std::optional<std::pair<StepId, StepId>> summed_bytes(const Kernel& kernel, StepId id);

struct SortAxes {
  int along;
  std::optional<int> rank;  ///< Nothing if only the least is wanted.
  Dim count;
  StepId key;
};
SortAxes sort_axes(const Kernel& kernel);

inline constexpr int64_t most_shared_copies = 4;
/// Whether a kept axis is that short, and an expensive step that varies along `hot` does not vary along it.
/// Once a schedule unrolls the axis, that step is computed once.
bool shares_work(const Kernel& kernel, int axis, int hot);

/// Whether a concat counts its pieces along the axis.
bool counts_pieces(const Kernel& kernel, int axis);

/// The kernel where these of its broadcast flags are 1.
Kernel with_flags_set(Kernel kernel, const std::vector<Dim>& flags);
/// The broadcast flags on which it depends whether accesses along `axis` are dense.
std::vector<Dim> flags_along(Kernel kernel, int axis);

/// Leaves what the kernel does at coordinate 0 of the axis.
void erase_axis(Kernel& kernel, int axis);
/// The `axis` of a Concat, Shift, Inside or Edge; otherwise null.
const int* named_axis(const Step& step);
/// For a pass that renumbers the axes.
void for_each_named_axis(Kernel& kernel, const std::function<void(int&)>& visit);
void for_each_affine(Kernel& kernel, const std::function<void(Affine&)>& visit);
/// Visits the extents and the dims of steps and stores, but not `sizes` and `broadcast_flags`.
void for_each_dim(Kernel& kernel, const std::function<void(Dim&)>& visit);

std::string_view to_text(KernelKind kind);
/// Complete: two kernels of equal text are equal.
std::string to_text(const Kernel& kernel);

}  // namespace primfuse
