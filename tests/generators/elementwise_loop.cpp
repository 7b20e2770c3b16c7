#include "tests/generators/elementwise_loop.h"

namespace primfuse::test {

using Halide::Target;

std::vector<Target> runnable_targets() {
  const Target host = Halide::get_host_target();
  if (host.arch != Target::X86) return {host};
  return {host, Target(host.os, host.arch, host.bits, {Target::SSE41})};
}

ElementwiseLoop::ElementwiseLoop(Halide::Type type, int arity, const Body& body, const Target& target,
                                 int unroll)
    : target_(target) {
  // Checks of the arguments, and a second copy of the loop for its tail, would take most of the compile time.
  target_.set_features({Target::StrictFloat, Target::NoAsserts, Target::NoBoundsQuery});
  const Halide::Var i;
  const Halide::Var lane;
  Exprs operands;
  for (int k = 0; k < arity; ++k) operands.push_back(inputs_.emplace_back(type, 1)(i));
  output_(i) = Halide::Tuple(body(operands));
  const int lanes = target.natural_vector_size<float>();
  if (target.has_gpu_feature()) {
    output_.gpu_tile(i, i, lane, 64);
  } else {
    output_.split(i, i, lane, lanes * unroll).vectorize(lane, lanes).unroll(lane).never_partition_all();
  }
}

Halide::Realization ElementwiseLoop::operator()(const std::vector<Halide::Buffer<>>& operands) {
  for (size_t k = 0; k < inputs_.size(); ++k) inputs_[k].set(operands[k]);
  return output_.realize({operands[0].width()}, target_);
}

std::string ElementwiseLoop::assembly() {
  const Halide::Internal::TemporaryFile file("loop", ".s");
  output_.compile_to_assembly(file.pathname(), {inputs_.begin(), inputs_.end()}, "loop",
                              target_.with_feature(Target::NoRuntime));
  const std::vector<char> text = Halide::Internal::read_entire_file(file.pathname());
  return {text.begin(), text.end()};
}

}  // namespace primfuse::test
