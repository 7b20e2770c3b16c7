#pragma once

#include <vector>

#include "decomp/subscript.h"
#include "frontends/text/value.h"

// What brackets do to values: `x[i, 1:]` and `x[i, 1:] = y`.

namespace primfuse::text {

/// An item that is not a span: a position, a tensor of positions, or `none` for a new axis.
Subscript as_index(Graph& graph, const Value& index);
Span as_span(Graph& graph, const Value& start, const Value& stop, const Value& step);

/// An item of a list, or a part of a tensor. The part of an untyped value is untyped.
Value part_of(Graph& graph, const Value& whole, const std::vector<Subscript>& items);
/// `whole`, with `values` in the place of the part.
Tensor with_part(const Tensor& whole, const std::vector<Subscript>& items, const Value& values);

}  // namespace primfuse::text
