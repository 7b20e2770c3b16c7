#include <algorithm>
#include <map>
#include <numeric>

#include "frontends/paddle/arrays.h"
#include "frontends/paddle/liveness.h"
#include "frontends/paddle/ops.h"
#include "frontends/paddle/paddle.h"
#include "frontends/paddle/parameter_file.h"
#include "frontends/value_flow.h"
#include "ir/found_dims.h"
#include "ir/prim.h"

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
    if (std::ranges::count(structural_ops, op.name) == 0 && !is_array_op(op) && !is_importable(op, rules))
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
  fail("{} unsupported op{}:{}\n`primfuse ops` lists the supported ones, and --rules FILE.pf adds your own",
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
    // It infers no dtype for some results of these, and later records inherit that too.
    if (op.name == "unique" || op.name == "generate_proposals") trusts_dtypes_ = false;
    if ((trusts_dtypes_ && result.dtype() != dtype_of(recorded)) || (!shapes_agree && !excused)) {
      fail("the file records %{} as {}[{}], but the op gives {}", recorded.id, recorded.type_name,
           joined(recorded.dims), result.type());
    }
  }

 private:
  bool trusts_shapes_ = true, trusts_dtypes_ = true;
};

std::vector<ValueId> ids_of(const std::vector<Value>& values) {
  std::vector<ValueId> ids;
  for (const Value& value : values) ids.push_back(value.id);
  return ids;
}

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
  /// An array, or what a rule can take.
  using Held = std::variant<ArgValue, Sequence>;

  const Held& held(ValueId id) const {
    for (const BlockImporter* scope = this; scope; scope = scope->outer_) {
      if (const auto gap = scope->gaps_.find(id); gap != scope->gaps_.end())
        fail("needs %{}, {}", id, gap->second);
      if (const auto found = scope->values_.find(id); found != scope->values_.end()) return found->second;
    }
    fail("needs %{}, which nothing before it gives", id);
  }

  ArgValue value(ValueId id) const {
    if (id == absent) return {};
    if (!std::holds_alternative<ArgValue>(held(id))) fail("cannot take the array %{}", id);
    return std::get<ArgValue>(held(id));
  }

  ModelValues model_values(const std::vector<ValueId>& ids) const {
    ModelValues values;
    for (const ValueId id : ids) {
      const auto* array = std::get_if<Sequence>(&held(id));
      array ? values.emplace_back(*array) : values.emplace_back(tensor(id));
    }
    return values;
  }

  void assign(const std::vector<ValueId>& ids, std::span<const ModelValue> values) {
    for (size_t i = 0; i < std::min(ids.size(), values.size()); ++i) {
      if (const auto* array = std::get_if<Sequence>(&values[i])) {
        values_[ids[i]] = *array;
      } else {
        values_[ids[i]] = ArgValue(tensor_in(values[i]));
      }
    }
  }

  void import_input(const Op& op) {
    const std::string& name = op.text("name");
    TensorType type{dtype_of(op.results[0]), {}};
    for (const int64_t extent : op.results[0].dims)
      type.shape.push_back(extent >= 0 ? extent : c_.graph.dim(fmt::format("{}_{}", name, type.rank())));
    values_[op.results[0].id] = ArgValue(c_.graph.input(name, type));
  }

  void import_op(const Op& op) {
    if (op.name == "if") return import_if(op);
    if (op.name == "while") return import_while(op);
    if (op.parameter) return define(op, {prim::constant(c_.graph, c_.parameters.read(*op.parameter))});
    if (op.name == "parameter" && op.results[0].dtype == DType::u8) {
      values_[op.results[0].id] = ArgValue();  // The dropout state of an RNN, which is never saved.
      return;
    }
    if (op.name == "data" || op.name == "parameter") fail("is no input or parameter of the program");
    const FoundDimName naming(c_.graph, op.name + "_size");
    if (is_array_op(op)) {
      assign(ids_of(op.results), call_array_op(c_.graph, op, model_values(op.operands)));
    } else {
      ArgValue::List operands;
      for (const ValueId id : op.operands) operands.push_back(value(id));
      if (op.name.starts_with("builtin.")) return import_list_op(op, operands);
      define(op, call_op(c_.graph, c_.rules, op, operands));
    }
    // Later ops may read an overwritten value by its old id.
    for (const auto [operand, result] : overwrites_of(op)) {
      if (values_.contains(op.results[result].id))
        values_[op.operands[operand]] = values_[op.results[result].id];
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

  /// Gives what the block yields at these positions, and then what the `changed` values have become.
  /// `arguments` are those of the block, and then what those values are at its start, if that is given.
  ModelValues import_region(const Block& block, const ModelValues& arguments,
                            const std::vector<size_t>& wanted, const std::vector<ValueId>& changed) {
    if (block.ops.empty() || block.ops.back().name != "yield") fail("needs a block that ends in a yield");
    BlockImporter inner(c_, this);
    inner.assign(concatenated(ids_of(block.arguments), changed), arguments);
    inner.import(block);
    const std::vector<ValueId>& yields = block.ops.back().operands;
    std::vector<ValueId> results;
    for (const size_t position : wanted) {
      if (position >= yields.size()) fail("its block yields only {} values", yields.size());
      results.push_back(yields[position]);
    }
    return inner.model_values(concatenated(results, changed));
  }

  void import_if(const Op& op) {
    if (op.operands.size() != 1 || op.blocks.size() != 2) fail("needs one condition and two regions");
    std::vector<size_t> wanted;
    std::vector<ValueId> results;
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (!c_.live.values.contains(op.results[i].id)) continue;
      wanted.push_back(i);
      results.push_back(op.results[i].id);
    }
    const std::vector<ValueId> changed = changed_within(op, c_.live);
    const auto branch = [&](size_t side) {
      return [&, side] { return import_region(op.blocks[side], {}, wanted, changed); };
    };
    try {
      assign(concatenated(results, changed), branch_on(tensor(op.operands[0]), {branch(0), branch(1)}));
    } catch (const BranchesDiffer& branches) {
      fail("{}; decide the condition with --dim or --const", branches.how);
    }
  }

  using LoopBody = std::function<ModelValues(const ModelValues& carried)>;

  /// A variable that the body assigns first enters as a constant scalar, and so does a sum of reals that
  /// starts from the integer 0. A trial of the body finds the type that each has from then on.
  void settle_types(ModelValues& initial, const LoopBody& body) {
    std::map<size_t, TensorType> types;
    {
      const Graph::Trial trial(c_.graph);
      ModelValues unknown = initial;
      for (ModelValue& value : unknown) {
        if (auto* x = std::get_if<Tensor>(&value)) *x = c_.graph.add(Input{"", x->type()});
      }
      const ModelValues next = body(unknown);
      for (size_t i = 1; i < initial.size(); ++i) {
        const auto* x = std::get_if<Tensor>(&initial[i]);
        if (x && x->rank() == 0 && x->uniform() && x->type() != tensor_in(next[i]).type())
          types[i] = tensor_in(next[i]).type();
      }
    }
    for (const auto& [i, type] : types)
      initial[i] = call("expand", call("cast", tensor_in(initial[i]), type.dtype), type.shape);
  }

  /// The operands are the condition and the carried values, and so is what the body yields. What the body
  /// changes in place is carried too.
  void import_while(const Op& op) {
    if (op.operands.size() != op.results.size() + 1 || op.blocks.size() != 1 ||
        op.blocks[0].arguments.size() != op.results.size())
      fail("needs a condition, an operand for each result, and one region that takes them");
    std::vector<size_t> all(op.operands.size());
    std::iota(all.begin(), all.end(), 0);
    const std::vector<ValueId> changed = changed_within(op, c_.live);
    const Shape condition_shape = tensor(op.operands[0]).shape();
    const LoopBody body = [&](const ModelValues& carried) {
      ModelValues next = import_region(op.blocks[0], {carried.begin() + 1, carried.end()}, all, changed);
      // A condition may be a scalar at first and a vector of one later.
      if (tensor_in(next[0]).shape() != condition_shape)
        next[0] = call("reshape", tensor_in(next[0]), condition_shape);
      return next;
    };
    ModelValues initial = model_values(concatenated(op.operands, changed));
    settle_types(initial, body);
    const ModelValues results = repeat(c_.graph, {.condition = 0}, initial,
                                       [&](Tensor, const ModelValues& carried) { return body(carried); });
    assign(concatenated(ids_of(op.results), changed), std::span(results).subspan(1));
  }

  const Context& c_;
  BlockImporter* outer_;
  std::map<ValueId, Held> values_;
  std::map<ValueId, std::string> gaps_;  ///< Why a value is not to be had.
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
