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
struct Transpose : Generator<Transpose> {
  GeneratorParam<std::string> order{"order", "1,0"};
  Input<Func> operand{"operand"};
  Output<Func> result{"result"};

  void generate() {
    const std::vector<int> from = parse_dimensions(order);
    const Exprs at = coordinates(operand.dimensions());
    Exprs source(at.size());
    for (size_t d = 0; d < at.size(); ++d) source.at(from.at(d)) = at[d];
    result(at) = operand(source);
  }
};

/// Repeats the operand along `added`, which are dimensions of the result.
struct Expand : Generator<Expand> {
  GeneratorParam<std::string> added{"added", "0"};
  Input<Func> operand{"operand"};
  Output<Func> result{"result"};

  void generate() {
    const std::vector<int> repeated = parse_dimensions(added);
    const Exprs at = coordinates(operand.dimensions() + static_cast<int>(repeated.size()));
    Exprs source;
    for (size_t d = 0; d < at.size(); ++d) {
      if (std::ranges::count(repeated, d) == 0) source.emplace_back(at[d]);
    }
    result(at) = operand(source);
  }
};

struct Slice : Generator<Slice> {
  Input<Func> operand{"operand"};
  Input<int32_t[]> starts{"starts"}, steps{"steps"};
  Output<Func> result{"result"};

  void generate() {
    const Exprs at = coordinates(operand.dimensions());
    Exprs source;
    for (size_t d = 0; d < at.size(); ++d) source.push_back(starts[d] + at[d] * steps[d]);
    result(at) = operand(source);
  }
};

/// Joins dimensions 0 and 1, a column within a panel and the panel, into one.
struct JoinPanels : Generator<JoinPanels> {
  GeneratorParam<int> width{"width", 16};
  Input<Func> operand{"operand"};
  Output<Func> result{"result"};

  void generate() {
    const Exprs at = coordinates(operand.dimensions() - 1);
    Exprs source = at;
    source[0] = at[0] / width;
    source.insert(source.begin(), at[0] % width);
    result(at) = operand(source);
  }
};

/// Repeats the last element of one dimension without end, so that a tile may overhang.
struct RepeatEdge : Generator<RepeatEdge> {
  GeneratorParam<int> dimension{"dimension", 0};
  Input<Func> operand{"operand"};
  Input<int32_t> extent{"extent"};
  Output<Func> result{"result"};

  void generate() {
    const Exprs at = coordinates(operand.dimensions());
    Exprs source = at;
    source.at(dimension) = min(at.at(dimension), extent - 1);
    result(at) = operand(source);
  }
};

}  // namespace

void register_views() {
  register_generator<Transpose>("transpose");
  register_generator<Expand>("expand");
  register_generator<Slice>("slice");
  register_generator<JoinPanels>("join_panels");
  register_generator<RepeatEdge>("repeat_edge");
}

}  // namespace primfuse::generators
