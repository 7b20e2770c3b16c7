#include "frontends/text/parser.h"

#include <algorithm>
#include <limits>

#include "frontends/npy.h"
#include "frontends/text/lexer.h"
#include "ir/error.h"

namespace primfuse::text {
namespace {

using Kind = Expression::Kind;

/// Bounds the stack that parsing and evaluating take.
constexpr int max_nesting = 64;
constexpr int max_block_nesting = 16;

struct Operator {
  std::string_view symbol, op;
};
constexpr Operator sums[] = {{"+", "add"}, {"-", "subtract"}};
constexpr Operator products[] = {{"*", "multiply"}, {"/", "divide"}, {"//", "floor_divide"}};

std::optional<Scalar> named_number(std::string_view word) {
  if (word == "true" || word == "false") return Scalar::integer(word == "true", DType::boolean);
  if (word == "inf") return Scalar::highest(DType::f64);
  if (word == "nan") return Scalar::real(std::numeric_limits<double>::quiet_NaN());
  return std::nullopt;
}

class Parser {
 public:
  Parser(std::string_view source, const std::filesystem::path& file)
      : source_(source), file_(file), tokens_(tokenize(source, file.string())) {}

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

  [[noreturn]] void reject(int line, std::string_view message) const {
    throw Error(location(file_.string(), line), message);
  }

  [[noreturn]] void expected(std::string_view what) const {
    const Token& got = peek();
    const std::string shown = got.kind == Token::Kind::end      ? "the end of the file"
                              : got.kind == Token::Kind::quoted ? quoted_text(got.text)
                                                                : fmt::format("'{}'", got.text);
    reject(got.line, fmt::format("expected {}, got {}", what, shown));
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
    const int line = peek().line;
    const std::string label = parse_name(what);
    return {label, accept("as") ? parse_name("a name") : label, line};
  }

  Parameter parse_parameter() {
    PortName name = parse_port_name("an input's name");
    expect(":");
    Parameter parameter{std::move(name), parse_dtype(), {}};
    expect("[");
    parse_items("]", [&] { parameter.shape.push_back(parse_expression()); });
    return parameter;
  }

  DimBound parse_bound() {
    const int line = peek().line;
    DimBound bound{parse_name("a dim's name"), {}, line};
    expect("in");
    bound.range.low = parse_extent();
    expect("..");
    bound.range.high = parse_extent();
    if (bound.range.low > bound.range.high) {
      reject(line, fmt::format("the range {}..{} is empty", bound.range.low, bound.range.high));
    }
    return bound;
  }

  void parse_func() {
    copied_to_ = peek().begin;
    const int line = peek().line;
    expect("func");
    module_.funcs.push_back({parse_name("the func's name"), file_.string(), line});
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
    func().source += source_.substr(copied_to_, end - copied_to_);
    copied_to_ = end;
  }

  Statement parse_statement() {
    if (sees("require") && !sees("=", 1) && !sees(",", 1)) {
      take();
      return {parse_requirement()};
    }
    std::vector<std::string> names = {
        parse_name(depth_ > 0 ? "a statement or 'yield'" : "a statement or '}'")};
    while (accept(",")) names.push_back(parse_name("a name"));
    expect("=");
    if (accept("for")) return {parse_repetition(std::move(names))};
    if (!accept("if")) return {Assignment{std::move(names), parse_expression()}};
    Conditional conditional{std::move(names), parse_expression(), parse_block()};
    expect("else");
    conditional.otherwise = parse_block();
    return {std::move(conditional)};
  }

  Repetition parse_repetition(std::vector<std::string> names) {
    Repetition loop{std::move(names), peek().line, parse_name("the name of the index")};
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
        reject(peek().line, fmt::format("the loop has two values called {}", quoted_if_needed(name)));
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
      reject(peek().line, fmt::format("blocks may nest {} deep", max_block_nesting));
    Block block;
    expect("{");
    while (!accept("yield")) block.statements.push_back(parse_statement());
    parse_items("}", [&] { block.yields.push_back(parse_expression()); });
    --depth_;
    return block;
  }

  Requirement parse_requirement() {
    Requirement requirement{Constraint::Kind::equal, parse_expression()};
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

  Expression parse_expression() { return parse_chain(sums, &Parser::parse_product); }
  Expression parse_product() { return parse_chain(products, &Parser::parse_factor); }

  /// A chain is flat, so that a long sum needs no deep recursion.
  Expression parse_chain(std::span<const Operator> operators, Expression (Parser::*parse_operand)()) {
    Expression chain{Kind::chain, peek().line};
    chain.items.push_back((this->*parse_operand)());
    while (true) {
      const auto next =
          std::ranges::find_if(operators, [&](const Operator& each) { return sees(each.symbol); });
      if (next == operators.end()) break;
      func().callees.push_back({std::string(next->op), take().line});
      chain.items.push_back((this->*parse_operand)());
      chain.items.back().label = next->op;
    }
    return chain.items.size() == 1 ? std::move(chain.items[0]) : std::move(chain);
  }

  Expression parse_factor() {
    if (++depth_ > max_nesting) reject(peek().line, fmt::format("expressions may nest {} deep", max_nesting));
    Expression factor = parse_primary();
    --depth_;
    return factor;
  }

  Expression parse_primary() {
    Expression result{Kind::none, peek().line};
    const auto word_value = peek().kind == Token::Kind::word ? named_number(peek().text) : std::nullopt;
    if (word_value || peek().kind == Token::Kind::number) {
      result.kind = Kind::number;
      result.number = word_value.value_or(take().number);
    } else if (accept("-")) {
      result.kind = Kind::negation;
      func().callees.push_back({"neg", result.line});
      result.items.push_back(parse_factor());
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
    func().callees.push_back({call.text, call.line});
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
    copy_source_to(name.begin);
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
      reject(constant.line, fmt::format("load: {}", error.what()));
    }
    constant.kind = Kind::constant;
    if (std::ranges::count(module_.loaded, path) == 0) module_.loaded.push_back(path);
  }

  std::string_view source_;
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
