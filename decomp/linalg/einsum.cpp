#include <algorithm>
#include <string>

#include "decomp/elementwise.h"
#include "decomp/linalg.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// A character for each axis. Those of an ellipsis come from the end of `ellipsis_labels`, so that they
/// align as broadcasting does.
using Labels = std::string;
constexpr std::string_view ellipsis = "...";
constexpr std::string_view ellipsis_labels = "!#$%&()*+0123456";
static_assert(ellipsis_labels.size() == max_rank);

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

Labels letters_of(std::string term) {
  if (const size_t at = term.find(ellipsis); at != std::string::npos) term.erase(at, ellipsis.size());
  if (!std::ranges::all_of(term, is_letter)) {
    fail("a term needs letters and at most one ellipsis, but has {}", quoted_text(term));
  }
  return term;
}

Labels with_ellipsis_as(std::string term, std::string_view labels) {
  const size_t at = term.find(ellipsis);
  return at == std::string::npos ? term : term.replace(at, ellipsis.size(), labels);
}

Labels operand_labels(const std::string& term, Tensor x) {
  const int64_t unnamed = std::max<int64_t>(x.rank() - std::ssize(letters_of(term)), 0);
  Labels labels = with_ellipsis_as(term, ellipsis_labels.substr(max_rank - unnamed));
  if (std::ssize(labels) != x.rank()) fail("the term {} does not fit {}", quoted_text(term), x.type());
  return labels;
}

/// Without a term, the result has the ellipsis and then, in ASCII order, the letters that occur once.
Labels output_labels(const std::optional<std::string>& term, const Labels& all) {
  const Labels unnamed = among(Labels(ellipsis_labels), all);
  if (!term) {
    Labels once = without(all, unnamed);
    std::erase_if(once, [&](char label) { return std::ranges::count(all, label) > 1; });
    std::ranges::sort(once);
    return unnamed + once;
  }
  const Labels letters = letters_of(*term);
  for (const char label : letters) {
    if (!has(all, label) || std::ranges::count(letters, label) > 1) {
      fail("the output {} needs distinct letters that the operands have", quoted_text(*term));
    }
  }
  return with_ellipsis_as(*term, unnamed);
}

struct Labelled {
  Tensor tensor;
  Labels labels;

  Ints axes_of(const Labels& some) const {
    Ints axes;
    for (const char label : some) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return axes;
  }
  Tensor in_order(const Labels& order) const {
    return order == labels ? tensor : transpose(tensor, axes_of(order));
  }
};

/// Takes diagonals until no label repeats.
Labelled with_distinct_labels(const Labelled& x) {
  for (int second = 0; second < x.tensor.rank(); ++second) {
    const int first = static_cast<int>(x.labels.find(x.labels[second]));
    if (first == second) continue;
    const Dim extent = x.tensor.dim(first);
    x.tensor.graph().constraints().require_equal(extent, x.tensor.dim(second),
                                                 "a diagonal needs axes {} and {} of {} to be equally long",
                                                 first, second, x.tensor.type());
    Ints order;
    Labels labels;
    for (int axis = 0; axis < x.tensor.rank(); ++axis) {
      if (axis == first || axis == second) continue;
      order.push_back(axis);
      labels += x.labels[axis];
    }
    const Tensor squares = flatten(transpose(x.tensor, concatenated(order, Ints{first, second})), -2, -1);
    const Tensor diagonal = prim::iota(x.tensor.graph(), extent) * (extent + 1);
    return with_distinct_labels({gather(squares, diagonal, -1), labels + x.labels[first]});
  }
  return x;
}

Labelled summed_except(const Labelled& x, const Labels& kept) {
  const Ints axes = x.axes_of(without(x.labels, kept));
  return axes.empty() ? x : Labelled{sum(x.tensor, axes), among(x.labels, kept)};
}

void broadcast_shared_axes(Labelled& a, Labelled& b) {
  const auto message = [&] {
    return fmt::format("axes of one label differ in {} and {}", a.tensor.type(), b.tensor.type());
  };
  Shape a_shape = a.tensor.shape(), b_shape = b.tensor.shape();
  for (const char label : among(a.labels, b.labels)) {
    Dim& in_a = a_shape[a.labels.find(label)];
    Dim& in_b = b_shape[b.labels.find(label)];
    in_a = in_b = a.tensor.graph().constraints().broadcast(in_a, in_b, message);
  }
  a.tensor = broadcast_to(a.tensor, a_shape);
  b.tensor = broadcast_to(b.tensor, b_shape);
}

/// The product, summed over every label that is not `kept`.
Labelled contract(Labelled a, Labelled b, const Labels& kept) {
  a = summed_except(a, kept + b.labels);
  b = summed_except(b, kept + a.labels);
  broadcast_shared_axes(a, b);
  const Labels shared = among(a.labels, b.labels);
  const Labels batch = among(shared, kept), summed = without(shared, kept);
  const Labels rows = without(a.labels, shared), columns = without(b.labels, shared);
  const Tensor left = a.in_order(batch + rows + summed);
  const Tensor right = b.in_order(batch + summed + columns);
  const Labels labels = batch + rows + columns;
  if (!summed.empty()) {
    return {prim::dot(left, right, static_cast<int>(batch.size()), static_cast<int>(summed.size())), labels};
  }
  const Tensor spread = unsqueeze(left, Ints(columns.size(), left.rank()));
  return {spread * unsqueeze(right, Ints(rows.size(), std::ssize(batch))), labels};
}

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> terms(1);
  for (const char c : text) {
    if (c == ',') {
      terms.emplace_back();
    } else {
      terms.back() += c;
    }
  }
  return terms;
}

}  // namespace

Tensor einsum(std::string_view equation, const Tensors& operands) {
  const std::string text = without(std::string(equation), " ");
  const size_t arrow = text.find("->");
  const std::vector<std::string> terms = split_at_commas(text.substr(0, arrow));
  if (terms.size() != operands.size()) {
    fail("the equation {} needs {} operands, got {}", quoted_text(text), terms.size(), operands.size());
  }
  std::vector<Labelled> factors;
  Labels all;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (operands[i].dtype() != operands[0].dtype()) {
      fail("needs operands of one dtype, got {} and {}", operands[0].type(), operands[i].type());
    }
    const Labels labels = operand_labels(terms[i], operands[i]);
    all += labels;
    factors.push_back(with_distinct_labels({widened(operands[i]), labels}));
  }
  const Labels output =
      output_labels(arrow == std::string::npos ? std::nullopt : std::optional(text.substr(arrow + 2)), all);

  Labelled product = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) {
    Labels kept = output;
    for (size_t later = i + 1; later < factors.size(); ++later) kept += factors[later].labels;
    product = contract(product, factors[i], kept);
  }
  return cast(summed_except(product, output).in_order(output), operands[0].dtype());
}

}  // namespace primfuse
