#include "aot/driver/statements.h"

#include "aot/driver/c_text.h"
#include "aot/objects/weights.h"
#include "runtime/driver_abi.h"

namespace primfuse {
namespace {

static_assert(max_strip_rank == PF_V1_STRIP_RANK);

std::string_view check_function(Constraint::Kind kind) {
  switch (kind) {
    case Constraint::Kind::equal: return "pf_check_equal";
    case Constraint::Kind::at_most: return "pf_check_at_most";
    case Constraint::Kind::equal_or_one: return "pf_check_equal_or_one";
  }
  unreachable("unknown constraint");
}

class StatementWriter {
 public:
  StatementWriter(const Plan& plan, std::string_view library, const CompileOptions& options, SizeTable& size)
      : plan_(plan),
        library_(library),
        clocks_(options.clocks),
        machine_(describe(options.target)),
        has_instance_(machine_.is_gpu || options.external_weights),
        weight_offsets_(weight_offsets(plan.constants)),
        size_(size) {}

  Statements write() && {
    if (plan_.cursors > 0) line("char *cursor[{}];", plan_.cursors);
    write(plan_.body);
    return {std::move(functions_), std::move(text_)};
  }

 private:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  std::string address_of(int buffer_index) const {
    const Buffer& buffer = plan_.buffers[buffer_index];
    switch (buffer.home) {
      case Buffer::Home::input: return fmt::format("in[{}]", buffer.index);
      case Buffer::Home::output: return fmt::format("out[{}]", buffer.index);
      case Buffer::Home::workspace: return fmt::format("slots + slot[{}]", buffer.index);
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
    if (clocks_) line("read_clock(call, {}, -1);", call.launch);
    line("k{}[variant]({});", launch.kernel, joined(arguments));
    if (clocks_) line("read_clock(call, {0}, 1), count_launch({0});", call.launch);
    if (!checks) return;
    const int failed = launch.buffers.back();
    line(R"(if ({}) return pf_v1_fail(call, PF_ERROR_INDEX, "%s", {});)",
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
        "static void strip{}(pf_v1_worker *worker, const pf_v2_chain *chain, const int64_t *strip, char "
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

  std::string copy_call(int from, int to) {
    return timed(Chore::copy,
                 fmt::format("{}{}, {}, {})", machine_.is_gpu ? "pf_v2_gpu_copy(call, " : "memcpy(",
                             address_of(to), address_of(from), bytes_of(to)));
  }

  void write(const statement::Copy& copy) { line("{}", copy_call(copy.from, copy.to)); }

  void write(const statement::If& branches) {
    line("if ({}) {{", flag(branches.condition));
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
    if (machine_.is_gpu) {
      line("  pf_v2_gpu_set_index(call, {}, {});", address_of(loop.index), i);
    } else {
      line("  *(int64_t *)({}) = {};", address_of(loop.index), i);
    }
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
           copy_call(value.current, value.result));
    }
  }

  const Plan& plan_;
  std::string_view library_;
  bool clocks_;
  const TargetMachine& machine_;
  bool has_instance_;
  Ints weight_offsets_;
  SizeTable& size_;
  std::string functions_, text_;
  size_t depth_ = 1;
};

}  // namespace

Statements statements_text(const Plan& plan, std::string_view library, const CompileOptions& options,
                           SizeTable& size) {
  return StatementWriter(plan, library, options, size).write();
}

std::vector<std::string> check_statements(const std::vector<Constraint>& checks,
                                          const std::vector<Dim>& limits, SizeTable& size) {
  std::vector<std::string> lines;
  for (const Constraint& check : checks) {
    const std::string a = size(check.a);
    const std::string b = size(check.b);
    lines.push_back(fmt::format("PF_V1_TRY({}(call, {}, {}, {}));", check_function(check.kind), a, b,
                                c_string(check.message)));
  }
  for (const Dim& limit : limits)
    lines.push_back(
        fmt::format("PF_V1_TRY(pf_check_limit(call, {}, {}));", size(limit), c_string(to_text(limit))));
  return lines;
}

}  // namespace primfuse
