#include <algorithm>

#include "decomp/families.h"
#include "decomp/indexing.h"
#include "decomp/shapes.h"

namespace primfuse {

template <>
struct glue::Unpack<SliceBounds> {
  static std::string name() { return Unpack<Shape>::name(); }
  static std::optional<SliceBounds> read(Graph& /*graph*/, const ArgValue& value) {
    return SliceBounds{value};
  }
};

namespace {

/// A number, a dim or a 0-D tensor for each axis.
ArgValue::List elements_of(const SliceBounds& bounds) {
  ArgValue::List elements;
  for (const ArgValue& part : glue::items_of(bounds.value, true)) {
    const auto* x = part.as<Tensor>();
    if (x && !provably_at_most(element_count(x->shape()), max_rank))
      fail("needs a short vector of bounds, got {}", part);
    elements = concatenated(elements,
                            x ? glue::items_of(unbind(flatten(*x, 0, -1)), false) : ArgValue::List(1, part));
  }
  return elements;
}

/// Python's `x[...]`. A dropped axis keeps only the element at its start.
Tensor slice_rule(Tensor x, const Ints& axes, const SliceBounds& start_list, const SliceBounds& end_list,
                  const Ints& steps, const Ints& dropped) {
  const auto dims = [&](const char* name, const ArgValue& bounds) {
    return glue::unpack<Shape>(x.graph(), {name, bounds});
  };
  if (dropped.empty())
    return slice(x, axes, dims("starts", start_list.value), dims("ends", end_list.value), steps);
  const ArgValue::List starts = elements_of(start_list), ends = elements_of(end_list);
  if (starts.size() != axes.size() || ends.size() != axes.size() ||
      (!steps.empty() && steps.size() != axes.size()))
    fail("needs a start, an end and a step for each of {} axes", axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    if (std::ranges::count(dropped, axes[i]) != 0) {
      if (starts[i].as<Scalar>() && ends[i].as<Scalar>()) {
        const Tensor range = slice(x, {axes[i]}, dims("starts", starts[i]), dims("ends", ends[i]),
                                   {steps.empty() ? 1 : steps[i]});
        if (provably_at_most(2, range.dim(axes[i])))
          fail("cannot drop the axis {} of {}", axes[i], range.type());
      }
      x = gather(x, reshape(glue::unpack<Tensor>(x.graph(), {"starts", starts[i]}), {1}), axes[i]);
    } else {
      x = slice(x, {axes[i]}, dims("starts", starts[i]), dims("ends", ends[i]),
                {steps.empty() ? 1 : steps[i]});
    }
  }
  return squeeze(x, dropped);
}

Tensor set_value_rule(Tensor x, const SliceBounds& starts, const SliceBounds& ends, const Ints& steps,
                      const Ints& axes, const Ints& dropped, const Ints& added, const Ints& shape,
                      const std::vector<Scalar>& values) {
  return set_value(x, assign_value(x.graph(), shape, x.dtype(), values), starts, ends, steps, axes, dropped,
                   added);
}

}  // namespace

Tensor set_value(Tensor x, Tensor values, const SliceBounds& starts, const SliceBounds& ends,
                 const Ints& steps, const Ints& axes, const Ints& dropped, const Ints& added) {
  const Tensor places = reshape(arange(x.graph(), 0, element_count(x.shape())), x.shape(), true);
  const Tensor targets = unsqueeze(slice_rule(places, axes, starts, ends, steps, dropped), added);
  while (values.rank() > targets.rank()) values = squeeze(values, {0});
  return reshape(scatter(flatten(x, 0, -1), targets, broadcast_to(values, targets.shape()), 0), x.shape(),
                 true);
}

void add_slice_rules(Rules& rules) {
  rules.add("slice", slice_rule, "input", "axes", "starts", "ends", arg("strides") = Ints{},
            arg("decrease_axis") = Ints{});
  rules.add("set_value", set_value_rule, "x", "starts", "ends", "steps", "axes", "decrease_axes", "none_axes",
            "shape", "values");
  rules.add("set_value_with_tensor", set_value, "x", "values", "starts", "ends", "steps", "axes",
            arg("decrease_axes") = Ints{}, arg("none_axes") = Ints{});
}

}  // namespace primfuse
