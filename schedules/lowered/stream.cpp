#include "schedules/lowered/stream.h"

#include <set>

#include "schedules/cpu/tiling.h"

namespace primfuse {
namespace {

namespace ir = Halide::Internal;
using Halide::Expr;

ir::Stmt call_runtime(const std::string& function, const std::vector<Expr>& arguments) {
  return ir::Evaluate::make(ir::Call::make(Halide::Int(32), function, arguments, ir::Call::Extern));
}

Expr pointer_named(const std::string& name) { return ir::Variable::make(Halide::Handle(), name); }

class Streamer : public ir::IRMutator {
 public:
  Streamer(const ComposedKernel& composed, const Halide::Target& target)
      : function_(target.has_feature(Halide::Target::AVX512) ? "pf_v1_stream_avx512" : "pf_v1_stream_avx2") {
    for (const Halide::OutputImageParam& output : composed.output.func.output_buffers())
      outputs_.insert(output.name());
  }

 protected:
  using IRMutator::visit;

  ir::Stmt visit(const ir::Store* store) override {
    const Halide::Type type = store->value.type();
    const int bytes = type.bytes() * type.lanes();
    const auto* ramp = store->index.as<ir::Ramp>();
    const bool dense = ramp && ramp->base.type().is_scalar() && ir::is_const_one(ramp->stride) &&
                       ir::is_const_one(store->predicate);
    if (!outputs_.contains(store->name) || !dense || bytes % least_streamed_bytes != 0) return store;

    const std::string stage = store->name + ".stage";
    const Expr start = Halide::reinterpret<uint64_t>(pointer_named(store->name));
    const Expr offset = Halide::cast<uint64_t>(Halide::cast<int64_t>(ramp->base) * type.bytes());
    const ir::Stmt body =
        ir::Block::make({ir::Store::make(stage, store->value, ir::Ramp::make(0, 1, type.lanes()), {},
                                         store->predicate, {0, 0}),
                         call_runtime(function_, {Halide::reinterpret(Halide::Handle(), start + offset),
                                                  pointer_named(stage), bytes}),
                         ir::Free::make(stage)});
    return ir::Allocate::make(stage, type.element_of(), Halide::MemoryType::Stack, {type.lanes()},
                              ir::const_true(), body);
  }

 private:
  std::string function_;
  std::set<std::string> outputs_;
};

}  // namespace

ir::Stmt stream_outputs(const ir::Stmt& body, const ComposedKernel& composed, const Halide::Target& target) {
  const ir::Stmt streaming = Streamer(composed, target).mutate(body);
  return streaming.same_as(body) ? body : ir::Block::make(streaming, call_runtime("pf_v1_stream_fence", {}));
}

}  // namespace primfuse
