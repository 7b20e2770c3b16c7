#include "frontends/text/parser.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "frontends/npy.h"
#include "frontends/text/lexer.h"
#include "frontends/text/spelling.h"
#include "ir/error.h"

namespace primfuse::text {
namespace {

using Kind = Expression::Kind;

/// Bounds the stack that parsing and evaluating take.
constexpr int max_nesting = 64;
constexpr int max_block_nesting = 16;

/// As in Python, a higher level binds tighter. The unary operators and `**` bind tighter than all of these.
struct Operator {
  std::string_view symbol, op;
  int level;
};
constexpr int comparisons = 0, sums = 5;
constexpr std::string_view power_op = "elementwise_pow";
// clang-format off
constexpr Operator operators[] = {
    {"==", "equal", 0}, {"!=", "not_equal", 0}, {"<", "less_than", 0}, {"<=", "less_equal", 0},
    {">", "greater_than", 0}, {">=", "greater_equal", 0},
    {"|", "bitwise_or", 1},
    {"^", "bitwise_xor", 2},
    {"&", "bitwise_and", 3},
    {"<<", "bitwise_left_shift", 4}, {">>", "bitwise_right_shift", 4},
    {"+", "add", 5}, {"-", "subtract", 5},
    {"*", "multiply", 6}, {"/", "divide", 6}, {"//", "floor_divide", 6}, {"%", "remainder", 6}, {"@", "matmul", 6},
};
// clang-format on

std::optional<Scalar> named_number(std::string_view word) {
  if (word == "true" || word == "false") return Scalar::integer(word == "true", DType::boolean);
  if (word == "inf") return Scalar::highest(DType::f64);
  if (word == "nan") return Scalar::real(std::numeric_limits<double>::quiet_NaN());
  return std::nullopt;
}

class Parser {
 public:
  Parser(std::string_view source, const std::filesystem::path& file)
      : text_(std::make_shared<const SourceText>(SourceText{file.string(), std::string(source)})),
        file_(file),
        tokens_(tokenize(*text_)) {}

  Module parse() {
    if (accept("version")) {
      if (peek().kind != Token::Kind::number || peek().text != "1")
        expected("version 1, the only one there is");
      take();
    }
    do {
      parse_func();
    } while (peek().kind != Token::Kind::end);
    return std::move(module_);
  }

 private:
  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& take() { return tokens_[at_++]; }
  Func& func() { return module_.funcs.back(); }

  bool sees(std::string_view text, size_t ahead = 0) const {
    return peek(ahead).kind != Token::Kind::quoted && peek(ahead).text == text;
  }

  bool accept(std::string_view text) {
    if (!sees(text)) return false;
    take();
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) expected(fmt::format("'{}'", text));
  }

  [[noreturn]] void reject(Place place, std::string_view message) const { text_->reject(place, message); }

  [[noreturn]] void expected(std::string_view what) const {
    const Token& got = peek();
    const std::string shown = got.kind == Token::Kind::end      ? "the end of the file"
                              : got.kind == Token::Kind::quoted ? quoted_text(got.text)
                                                                : fmt::format("'{}'", got.text);
    // A keyword of Python passes for a name, so the fault shows one token later.
    const std::string hint =
        at_ > 0 && tokens_[at_ - 1].kind == Token::Kind::word ? python_hint(tokens_[at_ - 1].text) : "";
    reject(got.place, fmt::format("expected {}, got {}{}", what, shown, sees(".") ? python_hint(".") : hint));
  }

  /// Items between commas, up to and including `close`. A comma may follow the last.
  template <typename ParseItem>
  void parse_items(std::string_view close, ParseItem parse_item) {
    while (!accept(close)) {
      parse_item();
      if (!sees(close) && !accept(",")) expected(fmt::format("',' or '{}'", close));
    }
  }

  bool sees_name() const {
    const Token& token = peek();
    return token.kind == Token::Kind::quoted ||
           (token.kind == Token::Kind::word && quoted_if_needed(token.text) == token.text);
  }

  std::string parse_name(std::string_view what) {
    if (!sees_name()) expected(what);
    return take().text;
  }

  std::string parse_string(std::string_view what) {
    if (peek().kind != Token::Kind::quoted) expected(what);
    return take().text;
  }

  int64_t parse_extent() {
    const auto value = peek().kind == Token::Kind::number ? peek().number.whole() : std::nullopt;
    if (!value || *value > max_extent) expected(fmt::format("a whole number up to {}", max_extent));
    take();
    return *value;
  }

  DType parse_dtype() {
    const auto dtype = peek().kind == Token::Kind::word ? dtype_named(peek().text) : std::nullopt;
    if (!dtype) expected("a dtype (bool, i8 to i64, u8 to u64, f16, bf16, f32 or f64)");
    take();
    return *dtype;
  }

  PortName parse_port_name(std::string_view what) {
    const Place place = peek().place;
    const std::string label = parse_name(what);
    return {label, accept("as") ? parse_name("a name") : label, place};
  }

  Parameter parse_parameter() {
    Parameter parameter{parse_port_name("an input's name")};
    if (!accept(":")) return parameter;
    parameter.kind = accept("dim") ? Parameter::Kind::dim : Parameter::Kind::tensor;
    if (parameter.kind == Parameter::Kind::dim) {
      if (parameter.name.label != parameter.name.local)
        reject(parameter.name.place, "a dim has only one name");
      return parameter;
    }
    parameter.dtype = parse_dtype();
    expect("[");
    parse_items("]", [&] { parameter.shape.push_back(parse_expression()); });
    return parameter;
  }

  DimBound parse_bound() {
    const Place place = peek().place;
    DimBound bound{parse_name("a dim's name"), {}, place};
    expect("in");
    bound.range.low = parse_extent();
    expect("..");
    bound.range.high = parse_extent();
    if (bound.range.low > bound.range.high) {
      reject(place, fmt::format("the range {}..{} is empty", bound.range.low, bound.range.high));
    }
    return bound;
  }

  void parse_func() {
    copied_to_ = peek().place.offset;
    const Place place = peek().place;
    expect("func");
    module_.funcs.push_back({parse_name("the func's name"), text_, place});
    expect("(");
    parse_items(")", [&] { func().parameters.push_back(parse_parameter()); });
    expect("->");
    expect("(");
    if (sees(")")) expected("an output's name");
    parse_items(")", [&] { func().results.push_back(parse_port_name("an output's name")); });
    for (bool more = accept("where"); more; more = accept(",")) func().bounds.push_back(parse_bound());
    expect("{");
    while (!sees("}")) func().body.push_back(parse_statement());
    copy_source_to(take().end);
  }

  void copy_source_to(size_t end) {
    func().source += text_->contents.substr(copied_to_, end - copied_to_);
    copied_to_ = end;
  }

  Statement parse_statement() {
    if (sees("require") && !sees("=", 1) && !sees(",", 1) && !sees("[", 1)) {
      take();
      return {parse_requirement()};
    }
    if (sees_name() && sees("[", 1)) {
      Expression part = parse_subscript(parse_primary());
      if (sees_update()) return {PartAssignment{part, parse_update(part)}};
      expect("=");
      return {PartAssignment{std::move(part), parse_expression()}};
    }
    if (sees_name() && sees_update(1)) {
      const Expression name = parse_primary();
      return {Assignment{{name.text}, parse_update(name)}};
    }
    std::vector<std::string> names = {
        parse_name(depth_ > 0 ? "a statement or 'yield'" : "a statement or '}'")};
    while (accept(",")) names.push_back(parse_name("a name"));
    expect("=");
    if (accept("for")) return {parse_repetition(std::move(names))};
    if (!accept("if")) return {Assignment{std::move(names), parse_values()}};
    Conditional conditional{std::move(names), parse_expression(), parse_block()};
    expect("else");
    conditional.otherwise = parse_block();
    return {std::move(conditional)};
  }

  /// An operator and then "=", as in `x += 1`.
  bool sees_update(size_t ahead = 0) const {
    return sees("=", ahead + 1) && (next_operator(ahead) || sees("**", ahead));
  }

  Expression parse_update(const Expression& old) {
    Expression chain{Kind::chain, old.place, "", {old}};
    extend(chain, sees("**") ? power_op : next_operator()->op, [&] {
      expect("=");
      return parse_expression();
    });
    return chain;
  }

  /// Several make a list.
  Expression parse_values() {
    Expression list{Kind::list, peek().place};
    do {
      list.items.push_back(parse_expression());
    } while (accept(","));
    return list.items.size() == 1 ? std::move(list.items[0]) : std::move(list);
  }

  Repetition parse_repetition(std::vector<std::string> names) {
    Repetition loop{std::move(names), peek().place, parse_name("the name of the index")};
    if (accept("in")) {
      loop.trips = parse_expression();
      loop.reversed = accept("reversed");
    }
    for (bool more = accept("with"); more; more = accept(",")) {
      std::string name = parse_name("a name");
      const auto count_in = [&](const auto& all) {
        return std::ranges::count(all, name, &Repetition::Variable::name);
      };
      if (name == loop.index || count_in(loop.carried) + count_in(loop.sliced) > 0)
        reject(peek().place, fmt::format("the loop has two values called {}", quoted_if_needed(name)));
      if (!sees("=") && !sees("in")) expected("'=' or 'in'");
      auto& variables = take().text == "=" ? loop.carried : loop.sliced;
      variables.push_back({std::move(name), parse_expression()});
    }
    if (accept("while")) {
      const auto found = std::ranges::find(loop.carried, peek().text, &Repetition::Variable::name);
      if (found == loop.carried.end()) expected("the name of a carried value");
      take();
      loop.condition = found - loop.carried.begin();
    }
    loop.body = parse_block();
    return loop;
  }

  Block parse_block() {
    if (++depth_ > max_block_nesting)
      reject(peek().place, fmt::format("blocks may nest {} deep", max_block_nesting));
    Block block;
    expect("{");
    while (!accept("yield")) block.statements.push_back(parse_statement());
    parse_items("}", [&] { block.yields.push_back(parse_expression()); });
    --depth_;
    return block;
  }

  Requirement parse_requirement() {
    Requirement requirement{Constraint::Kind::equal, parse_operators(sums)};
    if (accept("in")) {
      requirement.kind = Constraint::Kind::equal_or_one;
      expect("[");
      requirement.b = parse_expression();
      for (const std::string_view rest : {",", "1", "]"}) expect(rest);
    } else {
      if (!sees("==") && !sees("<=")) expected("'==', '<=' or 'in'");
      if (take().text == "<=") requirement.kind = Constraint::Kind::at_most;
      requirement.b = parse_expression();
    }
    if (accept(",")) requirement.message = parse_string("a message in double quotes");
    return requirement;
  }

  Expression parse_expression() { return parse_operators(comparisons); }

  const Operator* next_operator(size_t ahead = 0) const {
    const auto* found =
        std::ranges::find_if(operators, [&](const Operator& each) { return sees(each.symbol, ahead); });
    return found == std::end(operators) ? nullptr : found;
  }

  /// Takes the operator, and the operand that `parse_operand` finds after it.
  template <typename ParseOperand>
  void extend(Expression& chain, std::string_view op, ParseOperand parse_operand) {
    const Place place = take().place;
    func().callees.push_back({std::string(op), place});
    Expression& operand = chain.items.emplace_back(parse_operand());
    operand.label = op;
    operand.label_place = place;
  }

  /// An expression whose operators have this level or a higher one. A chain is flat, so that a long sum needs
  /// no deep recursion. Its levels never rise, so it is right from left to right.
  Expression parse_operators(int least_level) {
    Expression chain{Kind::chain, peek().place};
    chain.items.push_back(parse_factor());
    bool has_compared = false;
    for (const Operator* next = next_operator(); next && next->level >= least_level; next = next_operator()) {
      if (next->level == comparisons && std::exchange(has_compared, true))
        reject(peek().place, "comparisons do not chain, and & and | bind tighter: write (a < x) & (x < b)");
      extend(chain, next->op, [&] { return parse_operators(next->level + 1); });
    }
    return chain.items.size() == 1 ? std::move(chain.items[0]) : std::move(chain);
  }

  void descend() {
    if (++depth_ > max_nesting)
      reject(peek().place, fmt::format("expressions may nest {} deep", max_nesting));
  }

  Expression parse_factor() {
    const int outer_depth = depth_;
    descend();
    Expression factor{Kind::unary, peek().place};
    if (sees("-") || sees("~")) {
      factor.text = take().text == "-" ? "neg" : "bitwise_not";
      func().callees.push_back({factor.text, factor.place});
      factor.items.push_back(parse_factor());
    } else if (accept("+")) {
      factor = parse_factor();
    } else {
      for (factor = parse_primary(); sees("["); descend()) factor = parse_subscript(std::move(factor));
      if (sees("**")) {
        Expression power{Kind::chain, factor.place};
        power.items.push_back(std::move(factor));
        extend(power, power_op, [&] { return parse_factor(); });
        factor = std::move(power);
      }
    }
    depth_ = outer_depth;
    return factor;
  }

  Expression parse_subscript(Expression value) {
    Expression result{Kind::subscript, take().place};
    result.items.push_back(std::move(value));
    if (sees("]")) expected("an index");
    parse_items("]", [&] { result.items.push_back(parse_index()); });
    return result;
  }

  Expression parse_index() {
    Expression span{Kind::span, peek().place};
    if (accept("...")) return {Kind::ellipsis, span.place};
    do {
      const bool is_left_out = sees(":") || (!span.items.empty() && (sees(",") || sees("]")));
      span.items.push_back(is_left_out ? Expression{} : parse_expression());
    } while (span.items.size() < 3 && accept(":"));
    if (span.items.size() == 1) return std::move(span.items[0]);
    span.items.resize(3);
    return span;
  }

  Expression parse_primary() {
    Expression result{Kind::none, peek().place};
    const auto word_value = peek().kind == Token::Kind::word ? named_number(peek().text) : std::nullopt;
    if (word_value || peek().kind == Token::Kind::number) {
      result.kind = Kind::number;
      result.number = word_value.value_or(take().number);
    } else if (accept("(")) {
      result = parse_expression();
      expect(")");
    } else if (accept("[")) {
      result.kind = Kind::list;
      parse_items("]", [&] { result.items.push_back(parse_expression()); });
    } else if (accept("prim")) {
      expect(".");
      result.text = "prim." + parse_name("a primitive's name");
      parse_arguments(result);
    } else if (!accept("none")) {
      result.kind = peek().kind == Token::Kind::quoted ? Kind::quoted : Kind::word;
      result.text = parse_name("an expression");
      if (sees("(") && result.text == "load") {
        parse_load(result);
      } else if (sees("(")) {
        parse_arguments(result);
      }
    }
    return result;
  }

  void parse_arguments(Expression& call) {
    call.kind = Kind::call;
    func().callees.push_back({call.text, call.place});
    expect("(");
    parse_items(")", [&] {
      std::string label;
      if (sees_name() && sees("=", 1)) {
        label = take().text;
        take();
      }
      call.items.push_back(parse_expression());
      call.items.back().label = std::move(label);
    });
  }

  /// `("w.npy")` or `("w.npy", dtype=bf16)`
  void parse_load(Expression& constant) {
    expect("(");
    const Token& name = peek();
    const std::filesystem::path path = file_.parent_path() / parse_string("a file's name in double quotes");
    copy_source_to(name.place.offset);
    func().source += quoted_text(std::filesystem::absolute(path).string());
    copied_to_ = name.end;
    std::optional<DType> dtype;
    if (accept(",")) {
      if (accept("dtype")) expect("=");
      dtype = parse_dtype();
    }
    expect(")");
    try {
      const Array array = read_npy(path);
      constant.array = array.cast(dtype.value_or(array.dtype()));
    } catch (const Error& error) {
      reject(constant.place, fmt::format("load: {}", error.what()));
    }
    constant.kind = Kind::constant;
    if (std::ranges::count(module_.loaded, path) == 0) module_.loaded.push_back(path);
  }

  std::shared_ptr<const SourceText> text_;
  std::filesystem::path file_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  size_t copied_to_ = 0;  ///< How much of the source is in the present func's copy.
  int depth_ = 0;
  Module module_;
};

}  // namespace

Module parse_module(std::string_view source, const std::filesystem::path& file) {
  return Parser(source, file).parse();
}

}  // namespace primfuse::text
