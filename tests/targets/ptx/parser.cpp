// From text to a Program for each entry.

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "tests/targets/ptx/instructions.h"
#include "tests/targets/ptx/tokens.h"

namespace ptx {
namespace {

using Name = std::string_view;

/// What follows the state space in a declaration.
struct Declaration {
  Name name;
  uint32_t element_bytes = 0;  ///< 0 for a predicate.
  uint32_t alignment = 0, bytes = 0;
};

/// A register, or a variable whose address is `address` beyond the register's value.
struct Symbol {
  uint32_t element_bytes = 8;
  Register base = special::zero;
  Space space = Space::generic;  ///< Generic for a register.
  uint64_t address = 0;
};

struct Scope {
  std::unordered_map<Name, Symbol> symbols;
  /// The count and the bytes of registers such as %r<9>. Each gets its symbol at its first use.
  std::unordered_map<Name, std::pair<uint64_t, uint32_t>> families;
  std::unordered_map<Name, int> labels;
  std::vector<std::pair<int, Name>> branches;  ///< Those whose label is not found yet.
};

/// Makes room at `end`, and gives its address.
uint32_t place(const Declaration& variable, uint32_t& end) {
  const uint32_t address = (end + variable.alignment - 1) / variable.alignment * variable.alignment;
  end = address + variable.bytes;
  return address;
}

}  // namespace

class Parser {
 public:
  explicit Parser(Module& module) : module_(module), tokens_(module.text_) {
    auto& symbols = scopes_.emplace_back().symbols;
    static constexpr Name specials[] = {"%laneid",   "%tid.x",    "%tid.y",   "%tid.z",   "%ntid.x",
                                        "%ntid.y",   "%ntid.z",   "%ctaid.x", "%ctaid.y", "%ctaid.z",
                                        "%nctaid.x", "%nctaid.y", "%nctaid.z"};
    for (Register i = 0; i < std::size(specials); ++i) symbols[specials[i]] = {4, special::laneid + i};
    symbols["_"] = {8, special::sink};
  }

  void parse() {
    // A function may be defined after its callers.
    std::vector<Tokens> entries;
    while (!tokens_.peek().empty()) {
      const Name word = tokens_.peek();
      if (word == ".version" || word == ".target" || word == ".address_size" || word == ".file") {
        tokens_.skip_line();
      } else if (word == ".visible" || word == ".weak" || word == ".extern") {
        tokens_.take();
      } else if (word == ".entry") {
        entries.push_back(tokens_);
        skip_definition();
      } else if (tokens_.accept(".func")) {
        const Tokens start = tokens_;
        if (tokens_.peek() == "(") tokens_.skip_brackets("(", ")");
        const Name name = tokens_.take();
        if (skip_definition()) functions_.emplace(name, start);
      } else {
        variable();
      }
    }
    const uint32_t modules_shared_end = shared_end_;
    for (const Tokens& start : entries) {
      tokens_ = start;
      shared_end_ = modules_shared_end;
      entry();
    }
  }

 private:
  /// False if it has no body.
  bool skip_definition() {
    while (!tokens_.peek().empty() && tokens_.peek() != "{")
      if (tokens_.take() == ";") return false;
    tokens_.skip_brackets("{", "}");
    return true;
  }

  Declaration declaration() {
    static const std::unordered_map<Name, uint32_t> sizes = {
        {".pred", 0},  {".b8", 1},  {".u8", 1},  {".s8", 1},  {".b16", 2}, {".u16", 2},
        {".s16", 2},   {".f16", 2}, {".b32", 4}, {".u32", 4}, {".s32", 4}, {".f32", 4},
        {".f16x2", 4}, {".b64", 8}, {".u64", 8}, {".s64", 8}, {".f64", 8}};
    Declaration result;
    if (tokens_.accept(".align")) result.alignment = tokens_.number();
    const auto size = sizes.find(tokens_.take());
    if (size == sizes.end()) tokens_.fail("an unknown type");
    result.bytes = result.element_bytes = size->second;
    result.alignment = std::max({result.alignment, result.element_bytes, 1U});
    if (tokens_.accept(".ptr")) tokens_.accept(".global");
    if (tokens_.accept(".align")) tokens_.number();
    result.name = tokens_.take();
    for (; tokens_.accept("["); tokens_.expect("]"))
      result.bytes *= tokens_.at_number() ? tokens_.number() : 0;
    return result;
  }

  void variable() {
    const Name space = tokens_.take();
    const bool is_local = program_ && (space == ".local" || space == ".param");
    if (!is_local && space != ".shared" && space != ".global" && space != ".const")
      tokens_.fail("an unknown directive");
    const Declaration declared = declaration();
    Symbol& symbol = scopes_.back().symbols[declared.name] = {declared.element_bytes};
    if (is_local) {
      symbol.space = Space::local;
      symbol.address = place(declared, local_end_);
      program_->local_bytes = std::max(program_->local_bytes, local_end_);
    } else if (space == ".shared") {
      symbol.space = Space::shared;
      if (declared.bytes != 0) {
        symbol.address = place(declared, shared_end_);
      } else {
        symbol.base = special::dynamic_shared;
        dynamic_alignment_ = std::max(dynamic_alignment_, declared.alignment);
      }
    } else {
      symbol.space = space == ".const" ? Space::constant : Space::global;
      symbol.address = initialized(declared);
    }
    tokens_.expect(";");
  }

  uint64_t initialized(const Declaration& declared) {
    uint8_t* bytes = module_.variables_.emplace_back(declared.bytes + declared.alignment).data();
    bytes += -reinterpret_cast<uint64_t>(bytes) % declared.alignment;
    if (tokens_.accept("=")) {
      const bool is_list = tokens_.accept("{");
      for (uint32_t at = 0; at == 0 || tokens_.accept(","); at += declared.element_bytes) {
        const uint64_t value = tokens_.number(declared.element_bytes == 8);
        if (at >= declared.bytes) tokens_.fail("too many values");
        std::memcpy(bytes + at, &value, declared.element_bytes);
      }
      if (is_list) tokens_.expect("}");
    }
    variables_[reinterpret_cast<uint64_t>(bytes)] = declared.bytes;
    return reinterpret_cast<uint64_t>(bytes);
  }

  void registers() {
    const Declaration declared = declaration();
    for (Name name = declared.name;; name = tokens_.take()) {
      if (tokens_.accept("<")) {
        scopes_.back().families[name] = {tokens_.number(), declared.element_bytes};
        tokens_.expect(">");
      } else {
        scopes_.back().symbols[name] = {declared.element_bytes, program_->register_count++};
      }
      if (!tokens_.accept(",")) return tokens_.expect(";");
    }
  }

  /// A list in parentheses, which may be empty or absent.
  void list(auto item) {
    if (!tokens_.accept("(") || tokens_.accept(")")) return;
    do item();
    while (tokens_.accept(","));
    tokens_.expect(")");
  }

  Extents extents() {
    Extents result = {1, 1, 1};
    for (int axis = 0; axis == 0 || (axis < 3 && tokens_.accept(",")); ++axis)
      result[axis] = tokens_.number();
    return result;
  }

  void entry() {
    const Name start = tokens_.take();
    program_ = &module_.programs_.emplace_back();
    Entry& entry =
        module_.entries_.emplace_back(Entry{.name = std::string(tokens_.take()), .program = program_});
    scopes_.emplace_back();
    list([&] {
      tokens_.expect(".param");
      const Declaration declared = declaration();
      const uint32_t offset =
          program_->parameter_offsets.emplace_back(place(declared, program_->parameter_bytes));
      scopes_.back().symbols[declared.name] = {declared.element_bytes, special::zero, Space::param, offset};
      entry.parameter_bytes.push_back(declared.bytes);
    });
    while (tokens_.peek() != "{") {
      const Name directive = tokens_.take();
      const Extents values = extents();
      if (directive == ".maxntid") {
        program_->most_threads = uint64_t{values[0]} * values[1] * values[2];
      } else if (directive == ".reqntid") {
        program_->required_threads = values;
      } else if (directive != ".minnctapersm" && directive != ".maxnreg") {
        tokens_.fail("an unknown directive");
      }
    }
    body();
    program_->code.push_back({.flow = Flow::exit});
    rank_instructions(program_->code);
    program_->variables = variables_;
    entry.text = tokens_.since(start);
    entry.static_shared_bytes = place({.alignment = dynamic_alignment_}, shared_end_) - shared_base;
    if (entry.static_shared_bytes > default_shared_bytes) tokens_.fail("too much static shared memory");
    entry.dynamic_shared_limit = default_shared_bytes - entry.static_shared_bytes;
  }

  /// Ends the scope that has the parameters. A `ret` is a branch to the end.
  void body() {
    block();
    scopes_.back().labels["ret"] = program_->code.size();
    for (const auto& [at, label] : resolve_branches()) tokens_.fail(joined("the unknown label ", label));
  }

  /// Ends a scope, and gives the branches that leave it.
  std::vector<std::pair<int, Name>> resolve_branches() {
    Scope scope = std::move(scopes_.back());
    scopes_.pop_back();
    std::erase_if(scope.branches, [&](const auto& branch) {
      const auto label = scope.labels.find(branch.second);
      if (label != scope.labels.end()) program_->code[branch.first].target = label->second;
      return label != scope.labels.end();
    });
    return std::move(scope.branches);
  }

  void block() {
    tokens_.expect("{");
    scopes_.emplace_back();
    const uint32_t local_start = local_end_;
    while (!tokens_.accept("}")) {
      if (tokens_.peek() == "{") {
        block();
      } else if (tokens_.accept(".reg")) {
        registers();
      } else if (tokens_.peek() == ".loc" || tokens_.peek() == ".pragma") {
        tokens_.skip_line();
      } else if (tokens_.peek().starts_with('.')) {
        variable();
      } else {
        statement();
      }
    }
    local_end_ = local_start;
    for (const auto& branch : resolve_branches()) scopes_.back().branches.push_back(branch);
  }

  /// Inlines the function. Its parameters are the caller's variables, in local memory.
  void call() {
    std::vector<Symbol> actuals;
    const auto actual = [&] { actuals.push_back(symbol()); };
    list(actual);
    tokens_.accept(",");
    auto function = functions_.extract(tokens_.take());
    if (!function) tokens_.fail("the function is unknown or recursive");
    tokens_.accept(",");
    list(actual);
    tokens_.expect(";");

    const Tokens caller = std::exchange(tokens_, function.mapped());
    scopes_.emplace_back();
    size_t bound = 0;
    const auto formal = [&] {
      tokens_.expect(".param");
      if (bound == actuals.size()) caller.fail("too few arguments");
      scopes_.back().symbols[declaration().name] = actuals[bound++];
    };
    list(formal);
    tokens_.take();
    list(formal);
    body();
    tokens_ = caller;
    functions_.insert(std::move(function));
  }

  Symbol symbol() {
    const Name name = tokens_.take();
    const Name family = name.substr(0, name.find_last_not_of("0123456789") + 1);
    for (size_t depth = scopes_.size(); depth-- > 0;) {
      Scope& scope = scopes_[depth];
      if (const auto found = scope.symbols.find(name); found != scope.symbols.end()) return found->second;
      const auto found = scope.families.find(family);
      if (found != scope.families.end() && family != name &&
          Tokens(name.substr(family.size())).number() < found->second.first)
        return scope.symbols[name] = {found->second.second, program_->register_count++};
    }
    tokens_.fail(joined("`", name, "` is not declared"));
  }

  Register literal(uint64_t value) {
    const auto [found, is_new] = program_->literals.try_emplace(value, program_->register_count);
    program_->register_count += is_new;
    return found->second;
  }

  /// What follows the `[` of [a+4] or array[a+4].
  Address address(Instruction& instruction, const std::optional<Symbol>& array) {
    if (array && array->element_bytes != 1) tokens_.fail("only arrays of bytes may be indexed");
    Address result;
    if (array) result = {.base = array->base, .offset = static_cast<int64_t>(array->address)};
    if (!tokens_.at_number()) {
      const Symbol term = symbol();
      result.index = term.base;
      result.offset += term.address;
      result.has_32_bits = term.space == Space::generic && term.element_bytes == 4;
      if (term.space == Space::local) instruction.space = Space::local;
      tokens_.accept("+");
    }
    if (tokens_.at_number()) result.offset += tokens_.number();
    tokens_.expect("]");
    return result;
  }

  /// Gives the operand's character of the shape.
  char operand(Instruction& instruction, Name mnemonic, bool is_first_address) {
    Address& where = instruction.addresses[is_first_address ? 0 : 1];
    if (tokens_.accept("[")) return where = address(instruction, std::nullopt), 'a';
    const bool is_vector = tokens_.accept("{");
    char count = '0';
    do {
      if (instruction.operand_count == instruction.operands.size()) tokens_.fail("an unknown instruction");
      Register value = special::zero;
      if (tokens_.at_number()) {
        value = literal(tokens_.number(mnemonic.ends_with("64") && !is_vector));
      } else {
        const Symbol named = symbol();
        if (tokens_.accept("[")) return where = address(instruction, named), 'a';
        if (named.element_bytes == 0 && mnemonic.starts_with("cp.")) tokens_.fail("an unknown instruction");
        value = named.base != special::zero ? named.base : literal(named.address);
      }
      instruction.operands[instruction.operand_count++] = value;
      ++count;
    } while (tokens_.accept(is_vector ? "," : "|"));
    if (is_vector) tokens_.expect("}");
    return count;
  }

  void statement() {
    const Name start = tokens_.peek();
    Instruction instruction;
    if (tokens_.accept("@")) {
      instruction.guard_is_negated = tokens_.accept("!");
      instruction.guard = symbol().base;
    }
    const Name mnemonic = tokens_.take(), stem = mnemonic.substr(0, mnemonic.find('.'));
    const int at = program_->code.size();
    if (tokens_.accept(":")) return void(scopes_.back().labels[mnemonic] = at);
    if (stem == "call" && instruction.guard == special::zero) return call();

    std::string shape;
    if (stem == "bra" || stem == "ret") {
      scopes_.back().branches.emplace_back(at, stem == "ret" ? stem : tokens_.take());
    } else if (tokens_.peek() != ";") {
      do shape += operand(instruction, mnemonic, shape.find('a') == std::string::npos);
      while (tokens_.accept(","));
    }
    instruction.text = tokens_.since(start);
    // The parameters of a call are written as .param, but lie in local memory.
    const bool names_a_local = instruction.space == Space::local;
    if (!decode(mnemonic, shape, instruction)) tokens_.fail("an unknown instruction");
    if (names_a_local) instruction.space = Space::local;
    tokens_.expect(";");
    program_->code.push_back(instruction);
  }

  Module& module_;
  Tokens tokens_;
  std::vector<Scope> scopes_;
  std::unordered_map<Name, Tokens> functions_;  ///< Without those that are being inlined.
  Allocations variables_;
  Program* program_ = nullptr;
  uint32_t local_end_ = 0, shared_end_ = shared_base, dynamic_alignment_ = 1;
};

Module::Module(std::string text) : text_(std::move(text)) { Parser(*this).parse(); }

Module::~Module() = default;

Entry* Module::find(std::string_view name) {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found == entries_.end() ? nullptr : &*found;
}

}  // namespace ptx
