#include "passes/fusion/kernel.h"

#include <algorithm>
#include <set>

namespace primfuse {
namespace {

Axes axes_where(const Kernel& kernel, bool (*holds)(const LoopAxis&)) {
  Axes axes;
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    if (holds(kernel.axes[axis])) axes.push_back(axis);
  }
  return axes;
}

std::string panels_text(const step::Load::Panels& panels) {
  std::string text = fmt::format(", i{} in panels {} apart", panels.axis, panels.stride);
  if (const auto& words = panels.words)
    text +=
        fmt::format(", {} to a word{}", words->per_word(), words->has_small_pairs ? " in small pairs" : "");
  return text;
}

std::string affine_text(const Affine& affine) {
  std::vector<std::string> terms;
  for (const int axis : axes_of(affine)) {
    const Dim& stride = affine.strides[axis];
    if (stride == 1) {
      terms.push_back(fmt::format("i{}", axis));
    } else {
      terms.push_back(
          fmt::format(fmt::runtime(stride.terms().size() > 1 ? "({}) * i{}" : "{} * i{}"), stride, axis));
    }
  }
  if (affine.offset != 0 || terms.empty()) terms.push_back(to_text(affine.offset));
  return joined(terms, " + ");
}

std::string step_text(const Step& step) {
  std::vector<std::string> names;
  for (const StepId operand : step.operands) names.push_back(fmt::format("v{}", operand));
  const std::string operands = joined(names);
  return std::visit(
      Overloaded{
          [&](const step::Load& load) {
            return fmt::format("b{}[{}{}]", load.buffer, affine_text(load.address),
                               load.panels ? panels_text(*load.panels) : "");
          },
          [&](const step::Gather& gather) {
            return fmt::format("b{}[{} + ({}) * index({}, {})]", gather.buffer, affine_text(gather.address),
                               gather.stride, operands, gather.extent);
          },
          [&](const step::Literal& literal) { return to_text(literal.value); },
          [&](const step::Index& index) { return affine_text(index.value); },
          [&](const Elementwise& scalar) { return fmt::format("{}({})", scalar.op, operands); },
          [&](const step::Power& power) {
            return fmt::format("elementwise_pow({}, {})", operands, power.exponent);
          },
          [&](const Cast&) { return fmt::format("cast({})", operands); },
          [&](const Bitcast&) { return fmt::format("bitcast({})", operands); },
          [&](const step::Scan& scan) { return fmt::format("scan({}, {})", scan.op, operands); },
          [&](const step::Scatter& scatter) {
            return fmt::format("scatter({}, {}) with stride {} below {}",
                               scatter.combine ? to_text(*scatter.combine) : "replace", operands,
                               scatter.stride, scatter.extent);
          },
          [&](const step::Concat& concat) { return fmt::format("concat({}) by i{}", operands, concat.axis); },
          [&](const step::Shift& shift) {
            const Dim position = shift.start + shift.stride * Dim::symbol(fmt::format("i{}", shift.axis));
            return fmt::format("{} at i{} = {}", operands, shift.axis, position);
          },
          [&](const step::Inside& inside) {
            return fmt::format("0 <= i{} < {}", inside.axis, inside.extent);
          },
          [&](const step::Edge& edge) {
            const std::string how =
                edge.is_guard ? "guarded" : fmt::format("clamped by up to {}", edge.margin);
            return fmt::format("{} {} to i{} < {}", operands, how, edge.axis, edge.extent);
          },
          [&](const step::Reduce& reduce) { return fmt::format("reduce({}, {})", reduce.op, operands); },
          [&](const step::Sort&) { return fmt::format("sort({})", operands); },
          [&](const step::Dot&) { return fmt::format("dot({})", operands); },
          [&](const step::Scores&) { return fmt::format("scores({})", operands); },
          [&](const step::Attend&) { return fmt::format("attend({})", operands); }},
      step.action);
}

}  // namespace

KernelKind Kernel::kind() const {
  if (std::ranges::any_of(steps, &Step::is<step::Dot>)) return KernelKind::dot;
  if (std::ranges::any_of(steps, &Step::is<step::Attend>)) return KernelKind::attention;
  if (std::ranges::any_of(steps, &Step::is<step::Scan>)) return KernelKind::scan;
  if (std::ranges::any_of(steps, &Step::is<step::Sort>)) return KernelKind::sort;
  if (std::ranges::any_of(steps, &Step::is<step::Scatter>)) return KernelKind::scatter;
  if (std::ranges::any_of(steps,
                          [](const Step& step) { return named_axis(step) && !step.is<step::Concat>(); }))
    return KernelKind::stencil;
  return reduced_axes().empty() ? KernelKind::map : KernelKind::row;
}

Axes Kernel::kept_axes() const {
  return axes_where(*this, [](const LoopAxis& axis) { return !axis.reduced; });
}

Axes Kernel::reduced_axes() const {
  return axes_where(*this, [](const LoopAxis& axis) { return axis.reduced; });
}

Axes Kernel::block_axes() const {
  return axes_where(*this, [](const LoopAxis& axis) { return axis.counts_blocks; });
}

Axes Kernel::depth_axes() const {
  return axes_where(*this, [](const LoopAxis& axis) { return axis.reduced && !axis.counts_blocks; });
}

Dim Kernel::extent_of(const Axes& some) const {
  Dim product = 1;
  for (const int axis : some) product *= axes[axis].extent;
  return product;
}

StepId Kernel::add(Step step) {
  steps.push_back(std::move(step));
  return static_cast<StepId>(steps.size()) - 1;
}

Axes axes_of(const Affine& affine) {
  Axes axes;
  for (int axis = 0; axis < std::ssize(affine.strides); ++axis) {
    if (affine.strides[axis] != 0) axes.push_back(axis);
  }
  return axes;
}

std::vector<StepId> steps_beneath(const Kernel& kernel, StepId id) {
  std::set<StepId> found = {id};
  for (; id >= 0; --id) {
    if (found.contains(id)) found.insert(kernel.steps[id].operands.begin(), kernel.steps[id].operands.end());
  }
  return {found.begin(), found.end()};
}

Axes stored_axes(const Kernel& kernel) {
  std::set<int> axes;
  for (const Store& store : kernel.stores) {
    for (const int axis : axes_of(store.address)) axes.insert(axis);
  }
  return {axes.begin(), axes.end()};
}

Affine* affine_of(Step& step) {
  if (auto* load = std::get_if<step::Load>(&step.action)) return &load->address;
  if (auto* gather = std::get_if<step::Gather>(&step.action)) return &gather->address;
  if (auto* index = std::get_if<step::Index>(&step.action)) return &index->value;
  return nullptr;
}

const Affine* affine_of(const Step& step) { return affine_of(const_cast<Step&>(step)); }

int* buffer_read_by(Step& step) {
  if (auto* load = std::get_if<step::Load>(&step.action)) return &load->buffer;
  if (auto* gather = std::get_if<step::Gather>(&step.action)) return &gather->buffer;
  return nullptr;
}

bool is_costly(const Step& step) {
  if (const auto* scalar = step.as<Elementwise>()) return info(scalar->op).cost == Cost::costly;
  const auto* power = step.as<step::Power>();
  return power && power->exponent.as_real() != 2;
}

std::vector<Axes> varying_axes(const Kernel& kernel) {
  std::vector<Axes> all;
  for (const Step& step : kernel.steps) {
    std::set<int> axes;
    for (const StepId operand : step.operands) axes.insert(all[operand].begin(), all[operand].end());
    if (const Affine* affine = affine_of(step)) {
      for (const int axis : axes_of(*affine)) axes.insert(axis);
    }
    if (const auto* load = step.as<step::Load>(); load && load->panels) axes.insert(load->panels->axis);
    if (const int* axis = named_axis(step)) axes.insert(*axis);
    for (int axis = 0; step.is<step::Scan>() && axis < kernel.rank(); ++axis) axes.insert(axis);
    if (step.is<step::Scores>()) axes.erase(kernel.rank() - 1);
    if (is_reduction(step) || step.is<step::Attend>() || step.is<step::Sort>()) {
      const Axes left = concatenated(kernel.kept_axes(), step.is<step::Dot>() ? kernel.block_axes() : Axes{});
      axes = {left.begin(), left.end()};
    }
    all.emplace_back(axes.begin(), axes.end());
  }
  return all;
}

SortAxes sort_axes(const Kernel& kernel) {
  const Step& sort = *std::ranges::find_if(kernel.steps, &Step::is<step::Sort>);
  const Axes rank = axes_of(*affine_of(kernel.steps[sort.operands[2]]));
  return {kernel.reduced_axes()[0], rank.empty() ? std::nullopt : std::optional(rank[0]),
          kernel.extent_of(rank), sort.operands[0]};
}

bool shares_work(const Kernel& kernel, int axis, int hot) {
  if (kernel.axes[axis].extent.constant().value_or(max_extent) > most_shared_copies) return false;
  const std::vector<Axes> varying = varying_axes(kernel);
  for (size_t id = 0; id < varying.size(); ++id) {
    const bool is_expensive = is_costly(kernel.steps[id]) || kernel.steps[id].is<step::Shift>();
    if (is_expensive && std::ranges::count(varying[id], hot) > std::ranges::count(varying[id], axis))
      return true;
  }
  return false;
}

bool counts_pieces(const Kernel& kernel, int axis) {
  return std::ranges::any_of(kernel.steps, [&](const Step& step) {
    return step.is<step::Concat>() && step.as<step::Concat>()->axis == axis;
  });
}

Kernel with_flags_set(Kernel kernel, const std::vector<Dim>& flags) {
  for_each_dim(kernel, [&](Dim& dim) {
    dim = substitute(dim, [&](const Dim& atom) {
      return std::ranges::count(flags, atom) ? std::optional<Dim>(1) : std::nullopt;
    });
  });
  return kernel;
}

std::vector<Dim> flags_along(Kernel kernel, int axis) {
  std::vector<Dim> flags = kernel.broadcast_flags;
  std::erase_if(flags, [&](const Dim& flag) {
    bool matters = false;
    for_each_affine(
        kernel, [&](const Affine& address) { matters = matters || mentions(address.strides[axis], flag); });
    return !matters;
  });
  return flags;
}

std::optional<std::pair<StepId, StepId>> factors_of(const Step& step) {
  const auto* power = step.as<step::Power>();
  if (step.action != Step::Action(Elementwise{ScalarOp::multiply}) &&
      !(power && power->exponent.as_real() == 2))
    return std::nullopt;
  return std::pair(step.operands.front(), step.operands.back());
}

std::optional<std::pair<StepId, StepId>> summed_bytes(const Kernel& kernel, StepId id) {
  if (kernel.steps[id].action != Step::Action(step::Reduce{ScalarOp::add})) return std::nullopt;
  const Step* term = &kernel.steps[kernel.steps[id].operands[0]];
  if (term->is<Cast>() && term->dtype == DType::i64) term = &kernel.steps[term->operands[0]];
  const auto factors = factors_of(*term);
  if (!factors || (term->dtype != DType::i32 && term->dtype != DType::i64)) return std::nullopt;
  const Step& a = kernel.steps[factors->first];
  const Step& b = kernel.steps[factors->second];
  if (!a.is<Cast>() || !b.is<Cast>()) return std::nullopt;
  const Step& x = kernel.steps[a.operands[0]];
  const Step& y = kernel.steps[b.operands[0]];
  if (!x.is<step::Load>() || !y.is<step::Load>() || x.dtype != y.dtype) return std::nullopt;
  if (!is_integer(x.dtype) || byte_size(x.dtype) != 1) return std::nullopt;
  return std::pair(a.operands[0], b.operands[0]);
}

void erase_axis(Kernel& kernel, int axis) {
  kernel.axes.erase(kernel.axes.begin() + axis);
  for_each_affine(kernel, [&](Affine& affine) { affine.strides.erase(affine.strides.begin() + axis); });
  for_each_named_axis(kernel, [&](int& other) { other -= other > axis ? 1 : 0; });
}

const int* named_axis(const Step& step) {
  return std::visit(
      [](const auto& action) -> const int* {
        if constexpr (requires { action.axis; }) return &action.axis;
        return nullptr;
      },
      step.action);
}

void for_each_named_axis(Kernel& kernel, const std::function<void(int&)>& visit) {
  for (Step& step : kernel.steps) {
    if (const int* axis = named_axis(step)) visit(const_cast<int&>(*axis));
  }
}

void for_each_affine(Kernel& kernel, const std::function<void(Affine&)>& visit) {
  for (Step& step : kernel.steps) {
    if (Affine* affine = affine_of(step)) visit(*affine);
  }
  for (Store& store : kernel.stores) visit(store.address);
}

void for_each_dim(Kernel& kernel, const std::function<void(Dim&)>& visit) {
  for (LoopAxis& axis : kernel.axes) visit(axis.extent);
  for_each_affine(kernel, [&](Affine& affine) {
    visit(affine.offset);
    std::ranges::for_each(affine.strides, visit);
  });
  for (Step& step : kernel.steps) {
    std::visit(
        [&](auto& action) {
          if constexpr (requires { action.start; }) visit(action.start);
          if constexpr (requires { action.stride; }) visit(action.stride);
          if constexpr (requires { action.extent; }) visit(action.extent);
        },
        step.action);
  }
}

std::string_view to_text(KernelKind kind) {
  constexpr std::string_view names[] = {"map",     "row",  "dot",     "scan",
                                        "scatter", "sort", "stencil", "attention"};
  return names[static_cast<int>(kind)];
}

std::string to_text(const Kernel& kernel) {
  std::vector<std::string> arguments;
  for (size_t i = 0; i < kernel.buffers.size(); ++i)
    arguments.push_back(fmt::format("b{}: {}", i, kernel.buffers[i]));
  for (const Dim& size : kernel.sizes) {
    const Range range = size.range();
    if (std::ranges::count(kernel.broadcast_flags, size) != 0) {
      arguments.push_back(fmt::format("{}: broadcast flag", size));
    } else {
      arguments.push_back(range == Range{} ? to_text(size)
                                           : fmt::format("{}: {}..{}", size, range.low, range.high));
    }
  }
  std::vector<std::string> loops;
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    const LoopAxis& loop = kernel.axes[axis];
    const std::string_view role = loop.counts_blocks ? "blocks " : loop.reduced ? "reduced " : "";
    loops.push_back(fmt::format("{}i{} < {}", role, axis, loop.extent));
  }
  std::string text = fmt::format("{}({}){}{}\n", kernel.kind(), joined(arguments),
                                 loops.empty() ? "" : " over ", joined(loops));
  for (size_t i = 0; i < kernel.steps.size(); ++i) {
    text += fmt::format("  v{}: {} = {}\n", i, kernel.steps[i].dtype, step_text(kernel.steps[i]));
  }
  for (const Store& store : kernel.stores) {
    text += fmt::format("  b{}[{}] = v{}\n", store.buffer, affine_text(store.address), store.step);
  }
  for (const auto& [read, stored] : kernel.in_place) text += fmt::format("  b{} may be b{}\n", stored, read);
  return text;
}

}  // namespace primfuse
