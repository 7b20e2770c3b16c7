#include "aot/driver/statements.h"

#include <algorithm>
#include <map>
#include <regex>

#include "aot/driver/c_text.h"
#include "aot/objects/weights.h"
#include "runtime/driver_abi.h"

namespace primfuse {
namespace {

static_assert(max_strip_rank == PF_V2_STRIP_RANK);

std::string_view check_function(Constraint::Kind kind) {
  switch (kind) {
    case Constraint::Kind::equal: return "pf_check_equal";
    case Constraint::Kind::at_most: return "pf_check_at_most";
    case Constraint::Kind::equal_or_one: return "pf_check_equal_or_one";
  }
  unreachable("unknown constraint");
}

/// A shape that the data gives may be a long formula, which tells a user nothing.
std::string with_short_shapes(const std::string& message) {
  static const std::regex long_shape(R"(\[[^\[\]]{100,2000}\])");
  return std::regex_replace(message, long_shape, "[...]");
}

class StatementWriter {
 public:
  StatementWriter(const Plan& plan, std::string_view library, const CompileOptions& options,
                  const std::vector<Dim>& scratch, SizeTable& size)
      : plan_(plan),
        library_(library),
        clocks_(options.clocks),
        machine_(describe(options.target)),
        has_instance_(machine_.is_gpu || options.external_weights),
        weight_offsets_(weight_offsets(plan.constants)),
        size_(size) {
    for (const Dim& bytes : scratch) scratch_by_stage_.emplace(stage_of(bytes), bytes);
  }

  Statements write() && {
    if (plan_.cursors > 0) line("char *cursor[{}];", plan_.cursors);
    for (const AtomPtr& dim : plan_.found_dims)
      line("int64_t {} = 0; {}", variable_of(dim), c_comment(dim->name));
    write(plan_.body);
    return {std::move(functions_), std::move(text_)};
  }

 private:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  static std::string variable_of(const AtomPtr& found) {
    return fmt::format("found{}", found->finding->stage);
  }

  /// For a buffer whose memory may move.
  std::optional<size_t> block_of(const Buffer& buffer) const {
    if (buffer.home == Buffer::Home::output && buffer.is_late) return block_of_output(plan_, buffer.index);
    const bool moves = buffer.home == Buffer::Home::workspace && plan_.slots[buffer.index].is_late;
    return moves ? std::optional<size_t>(1 + buffer.index) : std::nullopt;
  }

  std::string address_of(int buffer_index) const {
    const Buffer& buffer = plan_.buffers[buffer_index];
    if (const auto block = block_of(buffer)) return fmt::format("call->blocks[{}].data", *block);
    switch (buffer.home) {
      case Buffer::Home::input: return fmt::format("in[{}]", buffer.index);
      case Buffer::Home::output: return fmt::format("out[{}]", buffer.index);
      case Buffer::Home::workspace: return fmt::format("slots + slot[{}]", buffer.index);
      case Buffer::Home::carry: return fmt::format("pf_carried_data(carry, {})", buffer.index);
      case Buffer::Home::cursor: return fmt::format("cursor[{}]", buffer.index);
      case Buffer::Home::constant:
        return fmt::format("{} + {}",
                           has_instance_ ? "call->options.instance->weights" : weights_symbol(library_),
                           weight_offsets_[buffer.index]);
      case Buffer::Home::link: break;
    }
    unreachable("only a strip has the address of a link");
  }

  /// What a launch passes for its buffer at this position, which starts at `address`.
  std::string with_offset(const std::string& address, const Launch& launch, size_t position) {
    const Dim bytes = launch.offsets[position] * byte_size(plan_.buffers[launch.buffers[position]].dtype);
    return bytes == 0 ? address : fmt::format("(char *)({}) + {}", address, size_(bytes));
  }

  std::string flag(int buffer) const {
    return fmt::format("{}({}{})", machine_.is_gpu ? "pf_v2_gpu_read_flag" : "*(uint8_t *)",
                       machine_.is_gpu ? "call, " : "", address_of(buffer));
  }
  std::string bytes_of(int buffer) {
    return size_(plan_.buffers[buffer].elements * byte_size(plan_.buffers[buffer].dtype));
  }

  void write(const statement::Block& block) {
    for (const std::string& check : check_statements(block.checks, block.limits, size_)) line("{}", check);
    for (const statement::Any& next : block.statements)
      std::visit([&](const auto& typed) { write(typed); }, next.action);
  }

  void write_nested(const statement::Block& block) {
    ++depth_;
    write(block);
    --depth_;
  }

  void write(const statement::Call& call) {
    const Launch& launch = plan_.launches[call.launch];
    std::vector<std::string> arguments = {
        machine_.is_gpu ? fmt::format("pf_v2_gpu_worker(&worker, {})", launch.kernel) : "&worker"};
    for (size_t i = 0; i < launch.buffers.size(); ++i)
      arguments.push_back(with_offset(address_of(launch.buffers[i]), launch, i));
    for (const Dim& value : launch.sizes) arguments.push_back(size_(value));
    const bool checks = !launch.failure.empty();
    if (!launch.origin.empty()) line("{}", c_comment(launch.origin));
    if (checks && !machine_.is_gpu) line("{} = 0;", flag(launch.buffers.back()));
    if (plan_.buffers[launch.buffers.back()].home == Buffer::Home::carry) line("carry->is_written = true;");
    if (clocks_) line("read_clock(call, {}, -1);", call.launch);
    line("k{}[variant]({});", launch.kernel, joined(arguments));
    if (clocks_) line("read_clock(call, {0}, 1), count_launch({0});", call.launch);
    if (!checks) return;
    const int failed = launch.buffers.back();
    line(R"(if ({}) return pf_v2_fail(call, PF_ERROR_INDEX, "%s", {});)",
         machine_.is_gpu ? fmt::format("pf_v2_gpu_report(&worker, {})", address_of(failed)) : flag(failed),
         c_string(launch.failure));
  }

  /// The call within a strip's function. Adds the addresses that it needs to `outside`.
  std::string call_in_strip(const Launch& launch, const Chain& chain, std::vector<std::string>& outside) {
    std::vector<std::string> arguments = {"worker"};
    for (size_t i = 0; i < launch.buffers.size(); ++i) {
      const int index = launch.buffers[i];
      if (const Buffer& buffer = plan_.buffers[index]; buffer.home == Buffer::Home::link) {
        arguments.push_back(with_offset("links + " + size_(chain.link_offsets[buffer.index]), launch, i));
      } else {
        arguments.push_back(fmt::format("chain->buffers[{}]", outside.size()));
        outside.push_back(with_offset(address_of(index), launch, i));
      }
    }
    for (int i = 0; i < std::ssize(launch.sizes); ++i) {
      const auto variable = launch.strip_variables.find(i);
      arguments.push_back(variable != launch.strip_variables.end()
                              ? fmt::format("strip[{}]", variable->second)
                              : size_(launch.sizes[i]));
    }
    return fmt::format("k{}[chain->variant]({});", launch.kernel, joined(arguments));
  }

  void write(const statement::RunChain& run) {
    const Chain& chain = plan_.chains[run.chain];
    std::vector<std::string> outside;
    functions_ += fmt::format(
        "static void strip{}(pf_v2_worker *worker, const pf_v2_chain *chain, const int64_t *strip, char "
        "*links) {{\n"
        "  const int64_t *size = chain->size;\n",
        run.chain);
    for (const int number : chain.launches) {
      const Launch& launch = plan_.launches[number];
      // The caller's thread works for as long as the chain runs, so its times add up to the whole.
      const auto clock = [&](int sign) {
        return clocks_ ? fmt::format("  if (worker->index == 0) read_clock(worker->call, {}, {});\n", number,
                                     sign)
                       : "";
      };
      if (!launch.origin.empty()) functions_ += "  " + c_comment(launch.origin) + '\n';
      functions_ += clock(-1) + "  " + call_in_strip(launch, chain, outside) + '\n' + clock(1);
      if (clocks_) line("count_launch({});", number);
    }
    functions_ += "}\n\n";

    std::vector<std::string> extents;
    for (const Dim& extent : chain.strips.extents) extents.push_back(size_(extent));
    const std::string sizes[] = {size_(chain.strips.shortest), size_(chain.strips.longest),
                                 std::to_string(machine_.tile_rows), size_(chain.link_offsets.back())};
    line("{{");
    line("  void *const buffers[] = {{{}}};", joined(outside));
    line("  const pf_v2_chain chain = {{strip{}, {}, {{{}}}, {}, variant, size, buffers}};", run.chain,
         extents.size(), joined(extents), joined(sizes));
    line("  pf_v2_run_chain(&worker, &chain);");
    line("}}");
  }

  /// One statement that makes the call.
  std::string timed(Chore chore, const std::string& call) const {
    if (!clocks_) return call + ';';
    return fmt::format("read_clock(call, {0}, -1), {1}, read_clock(call, {0}, 1), count_launch({0});",
                       clock_of(plan_, chore), call);
  }

  void write(const statement::Sort& sort) {
    const std::string sizes[] = {size_(sort.rows), size_(sort.length), size_(sort.count)};
    line("{}",
         timed(Chore::sort, fmt::format("pf_v2_gpu_sort(&worker, {}, {}, {}, {})", address_of(sort.keys),
                                        byte_size(plan_.buffers[sort.keys].dtype), address_of(sort.positions),
                                        joined(sizes))));
  }

  std::string copy_call(const std::string& from, const std::string& to, const std::string& bytes) {
    return timed(
        Chore::copy,
        fmt::format("{}{}, {}, {})", machine_.is_gpu ? "pf_v2_gpu_copy(call, " : "memcpy(", to, from, bytes));
  }

  void write(const statement::Copy& copy) {
    line("{}", copy_call(address_of(copy.from), address_of(copy.to),
                         size_(copy.elements * byte_size(plan_.buffers[copy.to].dtype))));
  }

  std::string store_word(int buffer, const std::string& value) const {
    return machine_.is_gpu ? fmt::format("pf_v2_gpu_set_index(call, {}, {});", address_of(buffer), value)
                           : fmt::format("*(int64_t *)({}) = {};", address_of(buffer), value);
  }

  void write(const statement::Draw& draw) { line("{}", store_word(draw.key, "pf_draw(call)")); }

  void write(const statement::Find& find) {
    if (const auto* size = std::get_if<Dim>(&find.value))
      return line("{} = {};", variable_of(find.dim), size_(*size));
    line("{} = {}{});", variable_of(find.dim),
         machine_.is_gpu ? "pf_v2_gpu_read_size(call, " : "*(int64_t *)(",
         address_of(std::get<int>(find.value)));
  }

  void check_range(const AtomPtr& dim, int64_t low) {
    const std::string& finder = plan_.finders.at(dim->finding->stage);
    const std::string what =
        fmt::format("{}{}the dim {}", finder, finder.empty() ? "" : ": ", quoted_if_needed(dim->name));
    line("PF_V2_TRY(pf_check_found(call, {}, {}, {}, {}));", variable_of(dim), low, dim->range.high,
         c_string(what));
  }

  void write(const statement::Measure& measure) {
    for (const AtomPtr& dim : measure.dims) {
      check_range(dim, dim->range.low);
      line("PF_V2_TRY(stage{}(call, size, {}));", dim->finding->stage, variable_of(dim));
      const size_t clock =
          clock_of_found_dim(plan_, std::ranges::find(plan_.found_dims, dim) - plan_.found_dims.begin());
      if (clocks_) line("if ({0}_clocks) {0}_clocks[{1}] = {2};", library_, 2 * clock, variable_of(dim));
    }
    for (const std::string& check : check_statements(measure.checks, measure.limits, size_))
      line("{}", check);
    for (const AtomPtr& dim : measure.dims) {
      for (auto [need, end] = scratch_by_stage_.equal_range(dim->finding->stage); need != end; ++need)
        line("PF_V2_TRY(pf_v2_grow_scratch(call, {}));", size_(need->second));
    }
  }

  void write(const statement::Reserve& reserve) {
    const Buffer& buffer = plan_.buffers[reserve.buffer];
    line("PF_V2_TRY(pf_v2_grow(call, {}, {}, 0));", *block_of(buffer),
         size_(reserve.elements * byte_size(buffer.dtype)));
  }

  /// It stands at the end of a loop's body.
  void write(const statement::Append& append) {
    const std::string i = fmt::format("i{}", depth_ - 1), bytes = bytes_of(append.part);
    for (const statement::Find& extent : append.extents) {
      line(
          R"(if ({} > 0) PF_V2_TRY(pf_check_equal(call, {}, {}, "a loop stacks values of different shapes"));)",
          i, variable_of(extent.dim), size_(std::get<Dim>(extent.value)));
      write(extent);
      check_range(extent.dim, 0);
    }
    if (append.count) {  // A bound stops the loop, before it outgrows the workspace.
      line("{} = {} + 1;", variable_of(append.count), i);
      check_range(append.count, 0);
    }
    line(R"(PF_V2_TRY(pf_check_limit(call, ({} + 1) * {}, "what a loop has stacked"));)", i,
         size_(plan_.buffers[append.part].elements));
    line("PF_V2_TRY(pf_v2_grow(call, {0}, ({1} + 1) * {2}, {1} * {2}));",
         *block_of(plan_.buffers[append.whole]), i, bytes);
    line("{}", copy_call(address_of(append.part),
                         fmt::format("{} + {} * {}", address_of(append.whole), i, bytes), bytes));
  }

  void write(const Keep& keep) {
    const std::string dropped = size_(keep.dropped), length = size_(keep.length);
    line("pf_keep(carry, {}, {}, {}, {});", keep.tensor, dropped, length,
         keep.source ? address_of(*keep.source) : "NULL");
  }

  void write(const statement::If& branches) {
    line("if ({}) {{", branches.decision ? size_(*branches.decision) : flag(branches.condition));
    write_nested(branches.then);
    line("}} else {{");
    write_nested(branches.otherwise);
    line("}}");
  }

  void write(const statement::Loop& loop) {
    for (const auto& value : loop.carried)
      line("{} = {};", address_of(value.current), address_of(value.initial));
    const auto& [trips, condition, reversed] = loop.control;
    const std::string i = fmt::format("i{}", depth_);
    const std::string count = trips ? size_(*trips) : "INT64_MAX";
    const std::string proceeds = condition ? " && " + flag(loop.carried[*condition].current) : "";
    if (reversed) {
      line("for (int64_t {0} = {1} - 1; {0} >= 0{2}; --{0}) {{", i, count, proceeds);
    } else {
      line("for (int64_t {0} = 0; {0} < {1}{2}; ++{0}) {{", i, count, proceeds);
    }
    line("  {}", store_word(loop.index, i));
    for (const auto& value : loop.carried) {
      line("  {0} = {1} == {2} ? {3} : {2};", address_of(value.next), address_of(value.current),
           address_of(value.result), address_of(value.spare));
    }
    for (const auto& [whole, part] : concatenated(loop.sliced, loop.stacked))
      line("  {} = (char *)({}) + {} * {};", address_of(part), address_of(whole), i, bytes_of(part));
    write_nested(loop.body);
    for (const auto& value : loop.carried)
      line("  {} = {};", address_of(value.current), address_of(value.next));
    line("}}");
    for (const auto& value : loop.carried) {
      line("if ({} != {}) {}", address_of(value.current), address_of(value.result),
           copy_call(address_of(value.current), address_of(value.result), bytes_of(value.result)));
    }
  }

  const Plan& plan_;
  std::string_view library_;
  bool clocks_;
  const TargetMachine& machine_;
  bool has_instance_;
  Ints weight_offsets_;
  SizeTable& size_;
  std::multimap<int, Dim> scratch_by_stage_;
  std::string functions_, text_;
  size_t depth_ = 1;
};

}  // namespace

Statements statements_text(const Plan& plan, std::string_view library, const CompileOptions& options,
                           const std::vector<Dim>& scratch, SizeTable& size) {
  return StatementWriter(plan, library, options, scratch, size).write();
}

std::vector<std::string> check_statements(const std::vector<Constraint>& checks,
                                          const std::vector<Dim>& limits, SizeTable& size) {
  std::vector<std::string> lines;
  for (const Constraint& check : checks) {
    const std::string a = size(check.a);
    const std::string b = size(check.b);
    const bool is_late = check.stage() > 0;
    const std::string why = c_string(is_late ? with_short_shapes(check.message) : check.message);
    const bool is_flag = is_late && check.kind == Constraint::Kind::equal && check.b == 1 &&
                         check.a.range().low == 0 && check.a.range().high == 1;
    lines.push_back(
        is_flag ? fmt::format("PF_V2_TRY(pf_check_true(call, {}, {}));", a, why)
                : fmt::format("PF_V2_TRY({}(call, {}, {}, {}));", check_function(check.kind), a, b, why));
  }
  for (const Dim& limit : limits)
    lines.push_back(
        fmt::format("PF_V2_TRY(pf_check_limit(call, {}, {}));", size(limit), c_string(to_text(limit))));
  return lines;
}

}  // namespace primfuse
