#include "schedules/cpu/tiling.h"
#include "schedules/lowered/rewrites.h"

namespace primfuse {

/// Sends the dense vector stores to the outputs past the caches, which spares reading each cache line before
/// it is overwritten. They are complete when the function returns.
ir::Stmt stream_outputs(const ir::Stmt& body, const Scheduled& scheduled) {
  if (!scheduled.version.streams) return body;
  const auto outputs = scheduled.composed.output.func.output_buffers();
  const char* function = scheduled.variant.has_widest_vectors() ? "pf_v2_stream_avx512" : "pf_v2_stream_avx2";
  const ir::Stmt streaming = rewrite_each<ir::Store>(body, [&](const ir::Store& store) {
    const Halide::Type type = store.value.type();
    const int bytes = type.bytes() * type.lanes();
    const Expr first = dense_start(store.index);
    const bool is_output = std::ranges::count(outputs, store.name, &Halide::OutputImageParam::name) != 0;
    if (!is_output || !first.defined() || !ir::is_const_one(store.predicate) ||
        bytes % least_streamed_bytes != 0)
      return ir::Stmt(&store);

    const std::string stage = store.name + ".stage";
    const Expr to = byte_of(store.name, Halide::cast<int64_t>(first) * type.bytes());
    const ir::Stmt staged = ir::Block::make(
        {ir::Store::make(stage, store.value, ir::Ramp::make(0, 1, type.lanes()), {}, store.predicate, {0, 0}),
         run_extern(function, {to, pointer_named(stage), bytes}), ir::Free::make(stage)});
    return ir::Allocate::make(stage, type.element_of(), Halide::MemoryType::Stack, {type.lanes()},
                              ir::const_true(), staged);
  });
  return streaming.same_as(body) ? body : ir::Block::make(streaming, run_extern("pf_v2_stream_fence", {}));
}

}  // namespace primfuse
