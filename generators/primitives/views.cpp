// The generators that read one operand at other coordinates. reshape has a file of its own.

#include <sstream>

#include "generators/primitives/generator.h"

namespace primfuse::generators {
namespace {

/// Reads "2,0,1".
std::vector<int> parse_dimensions(const std::string& list) {
  std::vector<int> dimensions;
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) dimensions.push_back(std::stoi(item));
  return dimensions;
}

/// Dimension i of the result is dimension order[i] of the operand.
struct Transpose : View<Transpose> {
  GeneratorParam<std::string> order{"order", "1,0"};

  Exprs source(const Exprs& at) const {
    const std::vector<int> dimensions = parse_dimensions(order);
    Exprs from(at.size());
    for (size_t d = 0; d < at.size(); ++d) from.at(dimensions.at(d)) = at[d];
    return from;
  }
};

/// Repeats the operand along `added`, which are dimensions of the result.
struct Expand : View<Expand> {
  GeneratorParam<std::string> added{"added", "0"};

  int rank() const override {
    return operand.dimensions() + static_cast<int>(parse_dimensions(added).size());
  }
  Exprs source(Exprs at) const {
    for (const int dimension : parse_dimensions(added)) at.at(dimension) = Expr();
    std::erase_if(at, [](const Expr& coordinate) { return !coordinate.defined(); });
    return at;
  }
};

struct Slice : View<Slice> {
  Input<int32_t[]> starts{"starts"}, steps{"steps"};

  Exprs source(Exprs at) const {
    for (size_t d = 0; d < at.size(); ++d) at[d] = starts[d] + at[d] * steps[d];
    return at;
  }
};

/// Joins dimensions 0 and 1, a column within a panel and the panel, into one.
struct JoinPanels : View<JoinPanels> {
  GeneratorParam<int> width{"width", 16};

  int rank() const override { return operand.dimensions() - 1; }
  Exprs source(const Exprs& at) const {
    return concatenated({at[0] % width, at[0] / width}, Exprs(at.begin() + 1, at.end()));
  }
};

/// Repeats the last element of one dimension without end, so that a tile may overhang.
struct RepeatEdge : View<RepeatEdge> {
  GeneratorParam<int> dimension{"dimension", 0};
  Input<int32_t> extent{"extent"};

  Exprs source(Exprs at) const {
    at.at(dimension) = min(at.at(dimension), extent - 1);
    return at;
  }
};

/// Joins the outermost dimensions into one, whose last element repeats without end.
struct Flatten : View<Flatten> {
  Input<int32_t[]> extents{"extents"};

  int rank() const override { return operand.dimensions() - static_cast<int>(extents.size()) + 1; }
  Exprs source(Exprs at) const {
    Expr count = 1;
    for (const Expr& extent : extents) count *= extent;
    at.back() = min(at.back(), count - 1);
    for (size_t d = 0; d + 1 < extents.size(); ++d) {
      at.push_back(at.back() / extents[d]);
      at.end()[-2] = at.end()[-2] % extents[d];
    }
    return at;
  }
};

}  // namespace

void register_views() {
  register_generator<Transpose>("transpose");
  register_generator<Expand>("expand");
  register_generator<Slice>("slice");
  register_generator<JoinPanels>("join_panels");
  register_generator<Flatten>("flatten");
  register_generator<RepeatEdge>("repeat_edge");
}

}  // namespace primfuse::generators
