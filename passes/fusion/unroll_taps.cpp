#include <algorithm>
#include <map>

#include "passes/fusion/fuse.h"

namespace primfuse {
namespace {

/// A window of 7 x 7, with up to four steps for each tap. More would take too long to compile.
constexpr int64_t max_taps = 49;
constexpr int64_t max_steps = 4 * max_taps;

class Unroller {
 public:
  explicit Unroller(const Kernel& kernel) : kernel_(kernel) {}

  bool pays() const {
    const auto taps = kernel_.extent_of(reduced_).constant();
    if (!taps || *taps < 1 || *taps > max_taps || stored_axes(kernel_) != kernel_.kept_axes()) return false;
    int64_t steps = 0;
    bool dense_across = false;
    for (StepId id = 0; id < std::ssize(kernel_.steps); ++id) {
      const Step& step = kernel_.steps[id];
      if (step.is<step::Concat>()) return false;
      if (!along_row(id)) continue;
      steps += *taps;
      const Affine* address = affine_of(step);
      if (!address) continue;
      for (const int axis : kernel_.kept_axes()) dense_across = dense_across || address->strides[axis] == 1;
    }
    return dense_across && steps <= max_steps;
  }

  Kernel run() && {
    result_.steps.clear();
    for (Store& store : result_.stores) store.step = value(store.step, 0);
    for (const int axis : reversed(reduced_)) erase_axis(result_, axis);
    return std::move(result_);
  }

 private:
  bool along_row(StepId id) const {
    return std::ranges::any_of(varying_[id], [&](int axis) { return kernel_.axes[axis].reduced; });
  }

  StepId value(StepId id, int64_t tap) {
    const std::pair key(id, along_row(id) ? tap : 0);
    if (!copies_.contains(key)) {
      const Step& step = kernel_.steps[id];
      copies_[key] = step.is<step::Reduce>() ? total(step) : at_tap(step, key.second);
    }
    return copies_.at(key);
  }

  StepId at_tap(Step step, int64_t tap) {
    for (StepId& operand : step.operands) operand = value(operand, tap);
    if (Affine* address = affine_of(step)) {
      for (const int axis : reversed(reduced_)) {
        const int64_t extent = *kernel_.axes[axis].extent.constant();
        address->offset += address->strides[axis] * (tap % extent);
        tap /= extent;
      }
    }
    return result_.add(std::move(step));
  }

  /// A sum of products rounds once for each term, as a dot does.
  StepId total(const Step& reduction) {
    const ScalarOp op = reduction.as<step::Reduce>()->op;
    const StepId terms = reduction.operands[0];
    const Step& term = kernel_.steps[terms];
    const bool fuses = op == ScalarOp::add && term.action == Step::Action(Elementwise{ScalarOp::multiply});
    // A sum starts from 0, which makes 0 of a lone -0.
    StepId so_far = result_.add({step::Literal{identity_of(op, reduction.dtype)}, {}, reduction.dtype});
    for (int64_t tap = 0; tap < kernel_.extent_of(reduced_).constant(); ++tap) {
      if (fuses) {
        const std::vector<StepId> operands = {value(term.operands[0], tap), value(term.operands[1], tap),
                                              so_far};
        so_far = result_.add({Elementwise{ScalarOp::multiply_add}, operands, reduction.dtype});
      } else {
        so_far = result_.add({Elementwise{op}, {so_far, value(terms, tap)}, reduction.dtype});
      }
    }
    return so_far;
  }

  const Kernel& kernel_;
  Axes reduced_ = kernel_.reduced_axes();
  std::vector<Axes> varying_ = varying_axes(kernel_);
  Kernel result_ = kernel_;
  std::map<std::pair<StepId, int64_t>, StepId> copies_;
};

}  // namespace

void unroll_taps(Kernel& kernel) {
  if (kernel.kind() != KernelKind::row) return;
  if (Unroller unroller(kernel); unroller.pays()) kernel = std::move(unroller).run();
}

}  // namespace primfuse
