#include <algorithm>
#include <map>
#include <utility>

#include "frontends/paddle/liveness.h"
#include "frontends/paddle/ops.h"
#include "frontends/paddle/paddle.h"
#include "frontends/paddle/parameter_file.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {
namespace paddle {
namespace {

/// The ops that the importer itself carries out.
constexpr std::string_view structural_ops[] = {
    "builtin.combine", "builtin.slice", "builtin.split", "data", "if", "parameter", "while"};

using OpsByName = std::map<std::string, std::vector<const Op*>>;

void collect_unsupported(const Block& block, const Liveness& live, const Rules& rules, OpsByName& found) {
  for (const Op& op : block.ops) {
    if (!live.ops.contains(&op)) continue;
    if (std::ranges::count(structural_ops, op.name) == 0 && !is_importable(op, rules))
      found[op.name].push_back(&op);
    for (const Block& inner : op.blocks) collect_unsupported(inner, live, rules, found);
  }
}

void refuse_unsupported_ops(const Block& program, const Liveness& live, const Rules& rules) {
  OpsByName found;
  collect_unsupported(program, live, rules, found);
  if (found.empty()) return;
  std::string list;
  for (const auto& [name, ops] : found) {
    list += fmt::format("\n  {}{}", ops[0]->describe(),
                        ops.size() > 1 ? fmt::format(" and {} more", ops.size() - 1) : "");
  }
  fail(
      "{} unsupported op{}:{}\n`primfuse ops` lists the supported ones, and --rules FILE.pf adds your own. "
      "Shapes "
      "that depend on data and lists of tensors that grow cannot be compiled",
      found.size(), found.size() == 1 ? "" : "s", list);
}

DType dtype_of(const Value& value) {
  if (value.kind != Value::Kind::tensor || !value.dtype)
    fail("needs a dense tensor of bool, integers or reals of 16 to 64 bits, got {}",
         quoted_text(value.type_name));
  return *value.dtype;
}

/// Paddle records the type of every value, which shows where an op means something else than we take it to.
class RecordChecker {
 public:
  void check(const Op& op, Tensor result, const Value& recorded) {
    const auto may_equal = [](const Dim& ours, int64_t theirs) {
      return theirs < 0 || !provably_different(ours, theirs);
    };
    const auto is_near = [&](const Dim& ours, int64_t theirs) {
      return may_equal(ours, theirs) || ours + 1 == theirs || ours - 1 == theirs;
    };
    const bool shapes_agree = std::ranges::equal(result.shape(), recorded.dims, may_equal);
    // Paddle infers a scaled extent in f32 and computes it in f64. Every later record may inherit the error.
    if (!shapes_agree && op.name.ends_with("_interp") &&
        std::ranges::equal(result.shape(), recorded.dims, is_near))
      trusts_shapes_ = false;
    // Paddle gets these two wrong for some dynamic shapes. A `full` may stand in for a loop's variable.
    const bool excused = !trusts_shapes_ || op.name == "matmul" || op.name == "diag" || op.name == "full";
    if (result.dtype() != dtype_of(recorded) || (!shapes_agree && !excused)) {
      fail("the file records %{} as {}[{}], but the op gives {}", recorded.id, recorded.type_name,
           joined(recorded.dims), result.type());
    }
  }

 private:
  bool trusts_shapes_ = true;
};

/// What all blocks of a program share.
struct Context {
  Graph& graph;
  const Rules& rules;
  const Liveness& live;
  ParameterFile& parameters;
  RecordChecker& records;
};

class BlockImporter {
 public:
  explicit BlockImporter(const Context& context, BlockImporter* outer = nullptr)
      : c_(context), outer_(outer) {}

  /// Inputs that nothing uses stay.
  void import(const Block& block) {
    for (const Op& op : block.ops) {
      const bool is_input = op.name == "data" && !op.parameter && !outer_;
      if (!is_input && !c_.live.ops.contains(&op)) continue;
      c_.graph.with_origin(op.describe(), [&] { is_input ? import_input(op) : import_op(op); });
    }
  }

  Tensor tensor(ValueId id) const {
    const ArgValue found = value(id);
    if (!found.as<Tensor>()) fail("needs %{} to be a tensor", id);
    return *found.as<Tensor>();
  }

 private:
  ArgValue value(ValueId id) const {
    if (id == absent) return {};
    for (const BlockImporter* scope = this; scope; scope = scope->outer_) {
      if (const auto gap = scope->gaps_.find(id); gap != scope->gaps_.end())
        fail("needs %{}, {}", id, gap->second);
      if (const auto found = scope->values_.find(id); found != scope->values_.end()) return found->second;
    }
    fail("needs %{}, which nothing before it gives", id);
  }

  void import_input(const Op& op) {
    const std::string& name = op.text("name");
    TensorType type{dtype_of(op.results[0]), {}};
    for (const int64_t extent : op.results[0].dims)
      type.shape.push_back(extent >= 0 ? extent : c_.graph.dim(fmt::format("{}_{}", name, type.rank())));
    values_[op.results[0].id] = c_.graph.input(name, type);
  }

  void import_op(const Op& op) {
    if (op.name == "if") return import_if(op);
    if (op.name == "while") return import_while(op);
    if (op.parameter) return define(op, {prim::constant(c_.graph, c_.parameters.read(*op.parameter))});
    if (op.name == "parameter" && op.results[0].dtype == DType::u8) {
      values_[op.results[0].id] = {};  // The dropout state of an RNN, which is never saved.
      return;
    }
    if (op.name == "data" || op.name == "parameter") fail("is no input or parameter of the program");
    ArgValue::List operands;
    for (const ValueId id : op.operands) operands.push_back(value(id));
    if (op.name.starts_with("builtin.")) return import_list_op(op, operands);
    define(op, call_op(c_.graph, c_.rules, op, operands));
    for (const auto [operand, result] : overwrites_of(op)) {
      if (values_.contains(op.results[result].id))
        overwrite(op.operands[operand], values_[op.results[result].id]);
    }
  }

  void import_list_op(const Op& op, const ArgValue::List& operands) {
    ArgValue::List results = {ArgValue(operands)};
    if (op.name != "builtin.combine") {
      if (operands.size() != 1 || !operands[0].as<ArgValue::List>()) fail("needs one list of tensors");
      results = *operands[0].as<ArgValue::List>();
    }
    if (const ArgValue* index = op.attribute("index")) {
      const auto position = glue::unpack<int64_t>(c_.graph, {"index", *index});
      if (position < 0 || position >= std::ssize(results)) fail("the list has no item {}", position);
      results = ArgValue::List(1, results[position]);
    }
    if (results.size() != op.results.size())
      fail("lists {} results, but gives {}", op.results.size(), results.size());
    for (size_t i = 0; i < results.size(); ++i) values_[op.results[i].id] = results[i];
  }

  /// A result that is a list takes as many tensors as its type has items.
  void define(const Op& op, const Graph::Results& results) {
    auto next = results.begin();
    const auto take = [&] { return next == results.end() ? std::nullopt : *next++; };
    for (const Value& recorded : op.results) {
      const bool is_list = recorded.kind == Value::Kind::list;
      ArgValue::List tensors;
      for (const Value& item : is_list ? std::span(recorded.items) : std::span(&recorded, 1)) {
        const std::optional<Tensor> result = take();
        if (result && c_.live.values.contains(recorded.id)) c_.records.check(op, *result, item);
        if (result) tensors.emplace_back(*result);
      }
      if (tensors.empty()) {
        gaps_[recorded.id] = fmt::format("result {} of {}, which its rule does not give",
                                         &recorded - op.results.data() + 1, op.name);
      } else {
        values_[recorded.id] = is_list ? ArgValue(tensors) : tensors[0];
      }
    }
  }

  /// Later ops may read an overwritten value by its old id. A region has no way to pass that on.
  void overwrite(ValueId id, const ArgValue& replacement) {
    if (id == absent) return;
    BlockImporter* owner = this;
    while (owner->outer_ && !owner->values_.contains(id)) owner = owner->outer_;
    if (owner != this) overwritten_outside_.emplace_back(owner, id);
    values_[id] = replacement;
  }

  /// Gives what the block yields at these positions.
  Tensors import_region(const Block& block, const Tensors& arguments, const std::vector<size_t>& wanted) {
    if (block.arguments.size() != arguments.size() || block.ops.empty() || block.ops.back().name != "yield")
      fail("needs a block that takes {} arguments and ends in a yield", arguments.size());
    BlockImporter inner(c_, this);
    for (size_t i = 0; i < arguments.size(); ++i) inner.values_[block.arguments[i].id] = arguments[i];
    inner.import(block);
    const std::vector<ValueId>& yields = block.ops.back().operands;
    Tensors results;
    for (const size_t position : wanted) {
      if (position >= yields.size()) fail("its block yields only {} values", yields.size());
      results.push_back(inner.tensor(yields[position]));
    }
    pending_ = concatenated(pending_, inner.overwritten_outside_);
    return results;
  }

  void close_overwritten_values() {
    for (const auto& [owner, id] : std::exchange(pending_, {})) {
      gaps_[id] = "which a branch or a loop changed in place without yielding it";
      if (owner != this) overwritten_outside_.emplace_back(owner, id);
    }
  }

  void import_if(const Op& op) {
    if (op.operands.size() != 1 || op.blocks.size() != 2) fail("needs one condition and two regions");
    std::vector<size_t> wanted;
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (c_.live.values.contains(op.results[i].id)) wanted.push_back(i);
    }
    const Tensors results = if_else(
        tensor(op.operands[0]), [&] { return import_region(op.blocks[0], {}, wanted); },
        [&] { return import_region(op.blocks[1], {}, wanted); });
    for (size_t i = 0; i < wanted.size(); ++i) values_[op.results[wanted[i]].id] = results[i];
    close_overwritten_values();
  }

  /// A variable that the body assigns first enters as a constant scalar, and so does a sum of reals that
  /// starts from the integer 0. A trial of the body finds the type that each has from then on.
  void settle_types(const Op& op, Tensors& initial, const std::vector<size_t>& all) {
    std::vector<TensorType> types;
    {
      const Graph::Trial trial(c_.graph);
      Tensors arguments;
      for (const Tensor& x : std::span(initial).subspan(1))
        arguments.push_back(c_.graph.add(Input{"", x.type()}));
      for (const Tensor& next : import_region(op.blocks[0], arguments, all)) types.push_back(next.type());
    }
    for (size_t i = 1; i < initial.size(); ++i) {
      if (initial[i].rank() == 0 && initial[i].uniform() && initial[i].type() != types[i])
        initial[i] = call("expand", call("cast", initial[i], types[i].dtype), types[i].shape);
    }
  }

  /// The operands are the condition and the carried values, and so is what the body yields.
  void import_while(const Op& op) {
    if (op.operands.size() != op.results.size() + 1 || op.blocks.size() != 1)
      fail("needs a condition, an operand for each result, and one region");
    Tensors initial;
    std::vector<size_t> all;
    for (const ValueId id : op.operands) {
      all.push_back(initial.size());
      initial.push_back(tensor(id));
    }
    settle_types(op, initial, all);
    const Tensors results = loop(c_.graph, {.condition = 0}, initial, {}, [&](const Iteration& at) {
      Tensors next = import_region(op.blocks[0], {at.carried.begin() + 1, at.carried.end()}, all);
      // A condition may be a scalar at first and a vector of one later.
      if (next[0].shape() != initial[0].shape()) next[0] = call("reshape", next[0], initial[0].shape());
      return next;
    });
    if (!pending_.empty()) fail("its body changes %{} in place, which it does not carry", pending_[0].second);
    for (size_t i = 0; i < op.results.size(); ++i) values_[op.results[i].id] = results[i + 1];
  }

  using Overwritten = std::vector<std::pair<BlockImporter*, ValueId>>;

  const Context& c_;
  BlockImporter* outer_;
  std::map<ValueId, ArgValue> values_;
  std::map<ValueId, std::string> gaps_;  ///< Why a value is not to be had.
  Overwritten overwritten_outside_;      ///< By this block, with the block that owns each.
  Overwritten pending_;                  ///< By the regions of the present op.
};

struct Fetch {
  std::string name;
  ValueId value;
};

std::vector<Fetch> fetches_of(const Block& program, const OutputNames& selected) {
  std::vector<Fetch> all;
  for (const Op& op : program.ops) {
    if (op.name == "fetch" && op.operands.size() == 1) all.push_back({op.text("name"), op.operands[0]});
  }
  if (all.empty()) fail("the program has no outputs");
  if (selected.empty()) return all;
  std::vector<Fetch> some;
  std::vector<std::string> names;
  for (const Fetch& fetch : all) names.push_back(fetch.name);
  for (const std::string& name : selected) some.push_back(all[output_position(names, name)]);
  return some;
}

}  // namespace
}  // namespace paddle

Program import_paddle(const std::filesystem::path& path, const LoadOptions& options) {
  using namespace paddle;
  const std::filesystem::path weights = std::filesystem::path(path).replace_extension(".pdiparams");
  // The path joins the message here. Origins end up in the library, whose bytes must not depend on it.
  try {
    const Block source = read_program(path);
    const std::vector<Fetch> fetches = fetches_of(source, options.outputs);
    std::vector<ValueId> wanted;
    for (const Fetch& fetch : fetches) wanted.push_back(fetch.value);
    const Liveness live = liveness_of(source, wanted);
    refuse_unsupported_ops(source, live, options.rules);

    ParameterFile parameters(weights, source);
    Program program{Graph(path.stem().string(), options.bindings), options.rules};
    if (parameters.is_needed()) program.dependencies.push_back(weights);
    RecordChecker records;
    const Context context{program.graph, program.rules, live, parameters, records};
    BlockImporter importer(context);
    importer.import(source);
    for (const auto& [name, value] : fetches) program.graph.output(name, importer.tensor(value));
    return program;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (message.starts_with(path.string() + ": ") || message.starts_with(weights.string() + ": ")) throw;
    throw Error(path.string(), message);
  }
}

}  // namespace primfuse
