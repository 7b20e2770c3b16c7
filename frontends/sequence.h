#pragma once

#include <optional>
#include <set>
#include <vector>

#include "ir/graph.h"

// Lists of tensors that live only while a model is imported: ONNX's sequences and Paddle's arrays.
// A position is a tensor of one integer. A negative one counts from the end.

namespace primfuse {

struct Sequence {
  enum class Form {
    listed,  ///< The parts are the items.
    slices,  ///< The one part has the items along a new first axis.
    runs,    ///< The parts are the items joined along `axis`, and a vector of their extents there.
  };
  struct Layout {
    Form form = Form::listed;
    int axis = 0;
    /// If set, the sequence stands for what comes after some hidden items. Only appending to it works, and
    /// all else throws ReadsHiddenItems.
    const void* hidden_front = nullptr;
    bool operator==(const Layout&) const = default;
  };

  Tensors parts;
  Layout layout;

  static Sequence of_slices(Tensor stacked) { return {{stacked}, {Form::slices}}; }
  static Sequence of_runs(Tensor whole, Tensor extents, int axis) {
    return {{whole, extents}, {Form::runs, axis}};
  }
  bool is_listed() const { return layout.form == Form::listed; }
};

struct ReadsHiddenItems : std::exception {
  explicit ReadsHiddenItems(const void* front) : hidden_front(front) {}

  const void* hidden_front;
};

Dim length_of(const Sequence& list);
Tensor item_at(const Sequence& list, Tensor position);
Sequence appended(const Sequence& list, const Sequence& more);
Sequence inserted(const Sequence& list, Tensor item, Tensor position);
Sequence erased(const Sequence& list, Tensor position);
/// Replaces an item, or adds one if the position is the length.
Sequence written(const Sequence& list, Tensor item, Tensor position);
/// Concatenates the items, or stacks them.
Tensor joined_items(const Sequence& list, int64_t axis, bool on_new_axis);

/// What some items have in common, so that they can lie in one tensor.
class ItemPacking {
 public:
  /// Takes in the items of a sequence whose parts have these types.
  void include(const Sequence::Layout& layout, const std::vector<TensorType>& parts);
  void include(const Sequence& list);
  /// Takes each extent to vary that has a dim of a later stage.
  void forget_dims_after(int stage);

  /// The same items as slices, or as runs if an extent varies. Throws Error if several do.
  Sequence pack(Graph& graph, const Sequence& list) const;
  bool operator==(const ItemPacking&) const = default;

 private:
  void include_item(const TensorType& type);

  std::optional<TensorType> item_;  ///< An extent that varies is 0.
  std::set<int> varying_;
};

std::vector<TensorType> types_of(const Tensors& tensors);

}  // namespace primfuse
