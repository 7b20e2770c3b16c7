#include "ir/named_sizes.h"
#include "passes/plan/plan.h"

namespace primfuse {
namespace {

std::string buffer_name(const Plan& plan, int id) {
  const Buffer& buffer = plan.buffers[id];
  switch (buffer.home) {
    case Buffer::Home::input: return quoted_if_needed(plan.inputs[buffer.index].name);
    case Buffer::Home::output: return quoted_if_needed(plan.outputs[buffer.index].name);
    case Buffer::Home::carry: return quoted_if_needed(plan.carried[buffer.index].name);
    case Buffer::Home::constant: return fmt::format("constant{}", buffer.index);
    case Buffer::Home::cursor: return fmt::format("cursor{}", buffer.index);
    case Buffer::Home::link: return fmt::format("link{}", buffer.index);
    case Buffer::Home::workspace: return fmt::format("slot{}", buffer.index);
  }
  unreachable("a buffer has a home");
}

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

class BlockText {
 public:
  BlockText(const Plan& plan, SizeDefinitions& sizes, std::string indent)
      : plan_(plan), sizes_(sizes), indent_(std::move(indent)) {}

  std::string operator()(const statement::Block& block) const {
    std::string text = lines_for(block.checks);
    for (const statement::Any& next : block.statements) text += std::visit(*this, next.action);
    return text;
  }

  std::string operator()(const statement::Call& call) const {
    const Launch& launch = plan_.launches[call.launch];
    std::vector<std::string> arguments;
    for (const int buffer : launch.buffers) {
      const Dim& offset = launch.offsets[arguments.size()];
      arguments.push_back(offset == 0 ? name(buffer) : fmt::format("{}[{}:]", name(buffer), spelled(offset)));
    }
    for (const Dim& size : launch.sizes) arguments.push_back(spelled(size));
    for (const auto& [size, variable] : launch.strip_variables) {
      arguments[launch.buffers.size() + size] =
          variable == max_strip_rank ? "length" : fmt::format("start{}", variable);
    }
    std::string text = line(fmt::format("k{}({}){}{}", launch.kernel, joined(arguments),
                                        launch.origin.empty() ? "" : "  # ", launch.origin));
    if (!launch.failure.empty()) text += line("  if true, fail: " + launch.failure);
    for (const std::string& refusal : launch.refusals) text += line("  " + refusal);
    return text;
  }

  std::string operator()(const statement::RunChain& run) const {
    const Chain& chain = plan_.chains[run.chain];
    sizes_.add(chain.strips.extents);
    std::string text = line(fmt::format("for each strip of [{}], of length up to {} {{",
                                        joined(chain.strips.extents), spelled(chain.strips.longest)));
    for (const int launch : chain.launches) text += inner()(statement::Call{launch});
    return text + line("}");
  }

  std::string operator()(const statement::Sort& sort) const {
    return line(fmt::format("sort({}, {}): the least {} of {} keys in each of {} rows", name(sort.keys),
                            name(sort.positions), spelled(sort.count), spelled(sort.length),
                            spelled(sort.rows)));
  }

  std::string operator()(const statement::Copy& copy) const {
    return line(fmt::format("copy({}, {})", name(copy.from), name(copy.to)));
  }

  std::string operator()(const statement::Draw& draw) const { return line(name(draw.key) + " = draw()"); }

  std::string operator()(const statement::Find& find) const {
    const auto* buffer = std::get_if<int>(&find.value);
    return line(fmt::format("{} = {}", quoted_if_needed(find.dim->name),
                            buffer ? name(*buffer) : spelled(std::get<Dim>(find.value))));
  }

  std::string operator()(const statement::Measure& measure) const { return lines_for(measure.checks); }

  std::string operator()(const statement::Reserve& reserve) const {
    const Buffer& buffer = plan_.buffers[reserve.buffer];
    const bool is_open = buffer.home == Buffer::Home::workspace && !buffer.most_elements;
    return line(fmt::format("reserve {}[{}] in {}{}", buffer.dtype, spelled(reserve.elements),
                            name(reserve.buffer), is_open ? ", or on the heap" : ""));
  }

  std::string operator()(const statement::Append& append) const {
    std::string text = line(fmt::format("append({}, {})", name(append.part), name(append.whole)));
    for (const statement::Find& extent : append.extents) text += (*this)(extent);
    return text;
  }

  std::string operator()(const Keep& keep) const {
    const Carried& tensor = plan_.carried[keep.tensor];
    return line(fmt::format("carry {}: {}[{}, {}, {}], {}", quoted_if_needed(tensor.name), tensor.dtype,
                            spelled(tensor.rows), spelled(keep.length), spelled(tensor.position),
                            keep.source ? "copied from " + name(*keep.source) : "in place"));
  }

  std::string operator()(const statement::If& branches) const {
    return line(fmt::format("if {} {{", name(branches.condition))) + inner()(branches.then) +
           line("} else {") + inner()(branches.otherwise) + line("}");
  }

  std::string operator()(const statement::Loop& loop) const {
    const auto& [trips, condition, reversed] = loop.control;
    std::string text = line(fmt::format("for {}{}{}{} {{", name(loop.index),
                                        trips ? " in " + spelled(*trips) : "", reversed ? " reversed" : "",
                                        condition ? " while " + name(loop.carried[*condition].current) : ""));
    for (const auto& value : loop.carried) {
      text += line(fmt::format("  {} starts as {}, becomes {} and ends in {}", name(value.current),
                               name(value.initial), name(value.next), name(value.result)));
    }
    for (const auto& [whole, part] : concatenated(loop.sliced, loop.stacked))
      text += line(fmt::format("  {} runs through {}", name(part), name(whole)));
    return text + inner()(loop.body) + line("}");
  }

 private:
  std::string lines_for(const std::vector<Constraint>& checks) const {
    std::string text;
    for (const Constraint& check : checks) {
      sizes_.add(check.a);
      sizes_.add(check.b);
      text += line(fmt::format("require {}", check));
    }
    return text;
  }

  BlockText inner() const { return {plan_, sizes_, indent_ + "    "}; }
  std::string spelled(const Dim& dim) const {
    sizes_.add(dim);
    return to_text(dim);
  }
  std::string name(int buffer) const { return buffer_name(plan_, buffer); }
  std::string line(const std::string& text) const { return indent_ + text + '\n'; }

  const Plan& plan_;
  SizeDefinitions& sizes_;
  std::string indent_;
};

}  // namespace

std::string to_text(const Plan& plan) {
  std::string text = fmt::format("{}, {}\n", counted(plan.kernels.size(), "kernel", "kernels"),
                                 counted(plan.launches.size(), "launch", "launches"));
  SizeDefinitions sizes;
  for (size_t i = 0; i < plan.slots.size(); ++i) {
    text += fmt::format("slot{}: {} bytes\n", i, plan.slots[i].most_bytes);
    sizes.add(plan.slots[i].most_bytes);
  }
  for (size_t i = 0; i < plan.kernels.size(); ++i) text += fmt::format("\nk{} = {}", i, plan.kernels[i]);
  const std::string body = BlockText(plan, sizes, "")(plan.body);
  return text + '\n' + sizes.text() + body;
}

}  // namespace primfuse
