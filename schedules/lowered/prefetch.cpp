#include "schedules/lowered/prefetch.h"

#include <utility>

#include "passes/fusion/dot_axes.h"

namespace primfuse {

namespace ir = Halide::Internal;
using Halide::Expr;

namespace {

/// Only so many of the last tiles of rows fetch the next panel, since that costs an instruction in each step.
constexpr int most_row_tiles = 12;
constexpr int cache_line = 64;
/// Covers the latency of a busy memory.
constexpr int bytes_ahead = 4096;

/// Where a loop that holds no other first loads a vector of the buffer.
Expr first_address(const ir::For& loop, const std::string& buffer) {
  struct Finder : ir::IRVisitor {
    const std::string* name;
    Expr address;
    bool has_loops = false;

    using IRVisitor::visit;
    void visit(const ir::For* /*inner*/) override { has_loops = true; }
    void visit(const ir::Load* load) override {
      const auto* ramp = load->index.as<ir::Ramp>();
      if (load->name == *name && ramp && !address.defined()) address = ramp->base;
    }
  } finder;
  finder.name = &buffer;
  loop.body.accept(&finder);
  if (finder.has_loops) return {};
  finder.address = Expr();
  ir::substitute_in_all_lets(loop.body).accept(&finder);
  return finder.address;
}

/// Halide's own prefetch is non-temporal, so its lines are lost when they leave L1. Its runtime declares the
/// intrinsic that this calls.
Expr prefetch_to_l2(const std::string& buffer, const Expr& byte_offset) {
  const Expr start = Halide::reinterpret<uint64_t>(ir::Variable::make(Halide::Handle(), buffer));
  const Expr address = Halide::reinterpret(Halide::Handle(), start + Halide::cast<uint64_t>(byte_offset));
  constexpr int for_reading = 0;
  constexpr int locality = 2;
  constexpr int of_data = 1;
  return ir::Call::make(Halide::Int(32), "llvm.prefetch.p0", {address, for_reading, locality, of_data},
                        ir::Call::Extern);
}

class PanelPrefetcher : public ir::IRMutator {
 public:
  /// `stride` is the elements from one panel to the next, and a tile has `panels` of them.
  PanelPrefetcher(std::string buffer, int64_t stride, int panels, int element_bytes)
      : buffer_(std::move(buffer)), stride_(wide(stride)), panels_(panels), element_bytes_(element_bytes) {}

 protected:
  using IRMutator::visit;

  ir::Stmt visit(const ir::For* loop) override {
    if (loop->name.ends_with(".row_tile")) {
      const ir::For* outer = std::exchange(row_tiles_, loop);
      ir::Stmt mutated = IRMutator::visit(loop);
      row_tiles_ = outer;
      return mutated;
    }
    const Expr address = row_tiles_ ? first_address(*loop, buffer_) : Expr();
    if (!address.defined()) return IRMutator::visit(loop);

    const Expr first = Halide::cast<int64_t>(ir::substitute(loop->name, loop->min, address));
    const Expr fetching_tiles = min(row_tiles_->extent, most_row_tiles);
    const Expr tiles_done = count_of(*row_tiles_) - (row_tiles_->extent - fetching_tiles);
    const Expr steps_done = tiles_done * (stride_ / panel_width) + first % stride_ / panel_width;
    const int bytes_each_step = panels_ * panel_width * element_bytes_;
    const Expr pace = Halide::cast<int64_t>(min((bytes_each_step - 1) / fetching_tiles + 1, cache_line));
    const Expr start = (first / stride_ + panels_) * stride_ * element_bytes_ + steps_done * pace;

    const Expr target = variable("next_panels") + count_of(*loop) * variable("pace");
    const ir::Stmt fetching = ir::For::make(
        loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy, loop->device_api,
        ir::Block::make(ir::Evaluate::make(prefetch_to_l2(buffer_, target)), loop->body));
    return ir::IfThenElse::make(
        tiles_done >= 0, ir::LetStmt::make("pace", pace, ir::LetStmt::make("next_panels", start, fetching)),
        loop);
  }

 private:
  static Expr wide(int64_t value) { return ir::make_const(Halide::Int(64), value); }
  static Expr variable(const std::string& name) { return ir::Variable::make(Halide::Int(64), name); }
  static Expr count_of(const ir::For& loop) {
    return Halide::cast<int64_t>(ir::Variable::make(Halide::Int(32), loop.name) - loop.min);
  }

  std::string buffer_;
  Expr stride_;
  int panels_, element_bytes_;
  const ir::For* row_tiles_ = nullptr;
};

class LoadPrefetcher : public ir::IRMutator {
 public:
  /// Loads fetch the bytes in `distances` ahead: all, or those of the Func `stage`. A task's own has no name.
  LoadPrefetcher(std::optional<std::string> stage, std::map<std::string, Expr> distances)
      : stage_(std::move(stage)), distances_(std::move(distances)) {}

 protected:
  using IRMutator::visit;

  ir::Stmt visit(const ir::ProducerConsumer* node) override {
    const ir::ScopedValue<bool> within(in_stage_,
                                       node->is_producer && stage_ ? node->name == *stage_ : in_stage_);
    return IRMutator::visit(node);
  }

  Expr visit(const ir::Load* load) override {
    const auto* ramp = load->index.as<ir::Ramp>();
    if (!in_stage_ || !distances_.contains(load->name) || !ramp || !ramp->base.type().is_scalar() ||
        !ir::is_const_one(ramp->stride)) {
      return load;
    }
    const Expr first = Halide::cast<int64_t>(ramp->base) * load->type.bytes() + distances_.at(load->name);
    Expr value = load;
    for (int byte = 0; byte < load->type.bytes() * load->type.lanes(); byte += cache_line) {
      value = ir::Call::make(load->type, ir::Call::return_second,
                             {prefetch_to_l2(load->name, first + byte), value}, ir::Call::Intrinsic);
    }
    return value;
  }

 private:
  std::optional<std::string> stage_;
  std::map<std::string, Expr> distances_;
  bool in_stage_ = !stage_ || stage_->empty();
};

/// Each output, and the first input that is addressed alike.
using Mirrors = std::vector<std::pair<Halide::OutputImageParam, std::optional<Halide::ImageParam>>>;

Mirrors mirrored_inputs(const ComposedKernel& composed, const Kernel& kernel) {
  Mirrors pairs;
  for (const Halide::OutputImageParam& output : composed.output.func.output_buffers()) {
    const Affine& address = kernel.stores[pairs.size()].address;
    auto& input = pairs.emplace_back(output, std::nullopt).second;
    for (const auto& [id, value] : composed.steps) {
      const auto* load = kernel.steps[id].as<step::Load>();
      if (!input && load && load->address == address) input = composed.inputs.at(load->buffer);
    }
  }
  return pairs;
}

/// Reduces the code for a tile to its epilogue's loops, with a prefetch in place of each dense store.
class ResultPrefetcher : public ir::IRMutator {
 public:
  ResultPrefetcher(const ComposedKernel& composed, const Kernel& kernel)
      : outputs_(mirrored_inputs(composed, kernel)) {}

 protected:
  using IRMutator::visit;

  ir::Stmt visit(const ir::ProducerConsumer* node) override {
    return node->is_producer ? nothing() : mutate(node->body);
  }
  ir::Stmt visit(const ir::Allocate* allocation) override { return mutate(allocation->body); }
  ir::Stmt visit(const ir::Free* /*free*/) override { return nothing(); }
  ir::Stmt visit(const ir::LetStmt* let) override {
    const ir::Stmt body = mutate(let->body);
    return ir::stmt_uses_var(body, let->name) ? ir::LetStmt::make(let->name, let->value, body) : body;
  }
  ir::Stmt visit(const ir::Store* store) override {
    std::vector<ir::Stmt> all = {nothing()};
    const auto* ramp = store->index.as<ir::Ramp>();
    const auto fetch = [&](const Halide::OutputImageParam& buffer) {
      all.push_back(ir::Evaluate::make(
          prefetch_to_l2(buffer.name(), Halide::cast<int64_t>(ramp->base) * buffer.type().bytes())));
    };
    for (const auto& [output, input] : outputs_) {
      if (output.name() != store->name || !ramp || !ramp->base.type().is_scalar()) continue;
      fetch(output);
      if (input) fetch(*input);
    }
    return ir::Block::make(all);
  }

 private:
  static ir::Stmt nothing() { return ir::Evaluate::make(0); }

  Mirrors outputs_;
};

}  // namespace

ir::Stmt prefetch_results(const ir::Stmt& body, const ComposedKernel& composed, const Version& version) {
  const auto* tiling = std::get_if<DotTiling>(&version.tiling);
  if (!tiling || !tiling->fetches_result) return body;
  struct Tiles : ir::IRMutator {
    ResultPrefetcher* prefetcher;

    using IRMutator::visit;
    ir::Stmt visit(const ir::For* loop) override {
      if (!loop->name.ends_with(".row_tile")) return IRMutator::visit(loop);
      return ir::For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy,
                           loop->device_api, ir::Block::make(prefetcher->mutate(loop->body), loop->body));
    }
  } tiles;
  ResultPrefetcher prefetcher(composed, version.kernel);
  tiles.prefetcher = &prefetcher;
  return tiles.mutate(body);
}

ir::Stmt prefetch_ahead(const ir::Stmt& body, const ComposedKernel& composed, const Version& version) {
  const Kernel& kernel = version.kernel;
  const auto* row = std::get_if<RowTiling>(&version.tiling);
  const Axes kept = kernel.kept_axes();
  if (kept.empty()) return body;
  std::map<std::string, Expr> distances;
  for (const auto& [id, value] : composed.steps) {
    const auto* load = kernel.steps[id].as<step::Load>();
    // One that stands still along the outermost loop is soon in cache.
    if (!load || load->address.strides[kept.front()] == 0) continue;
    const Dim next_row = row ? load->address.strides[kept.back()] * byte_size(kernel.steps[id].dtype) : 0;
    distances[composed.inputs.at(load->buffer).name()] =
        composed.sizes(next_row + bytes_ahead, Halide::Int(64));
  }
  const bool caches = row && !row->cached.empty() && composed.steps.contains(row->cached.back());
  return LoadPrefetcher(caches ? composed.steps.at(row->cached.back()).func.name() : "", distances)
      .mutate(body);
}

ir::Stmt prefetch_down_columns(const ir::Stmt& body, const ComposedKernel& composed, const Version& version) {
  const auto* tiling = std::get_if<RowTiling>(&version.tiling);
  if (!tiling || !tiling->fetches_down) return body;
  std::map<std::string, Expr> distances;
  for (const auto& [id, value] : composed.steps) {
    const Step& step = version.kernel.steps[id];
    const auto* load = step.as<step::Load>();
    if (!load || load->address.strides[tiling->first_reduced] == 0) continue;
    const int bytes = byte_size(step.dtype);
    const int64_t steps_ahead = (bytes_ahead - 1) / (tiling->tile * bytes) + 1;
    distances[composed.inputs.at(load->buffer).name()] =
        composed.sizes(load->address.strides[tiling->first_reduced] * (steps_ahead * bytes), Halide::Int(64));
  }
  return LoadPrefetcher(std::nullopt, distances).mutate(body);
}

ir::Stmt prefetch_next_panels(const ir::Stmt& body, const ComposedKernel& composed, const Version& version) {
  const auto* tiling = std::get_if<DotTiling>(&version.tiling);
  if (!tiling || !tiling->prefetches) return body;
  const Step& weights = version.kernel.steps[dot_axes(version.kernel).b];
  const step::Load& load = *weights.as<step::Load>();
  return PanelPrefetcher(composed.inputs.at(load.buffer).name(), load.panels->stride,
                         tiling->columns / panel_width, byte_size(weights.dtype))
      .mutate(body);
}

ir::Stmt prefetch_outputs_too(const ir::Stmt& body, const ComposedKernel& composed, const Kernel& kernel) {
  const Mirrors mirrors = mirrored_inputs(composed, kernel);
  struct Mirror : ir::IRMutator {
    const Mirrors* outputs;
    int lines = 1;

    using IRMutator::visit;
    ir::Stmt visit(const ir::For* loop) override {
      const auto count = ir::as_const_int(ir::simplify(loop->extent));
      if (!loop->name.starts_with("prefetch_split") || !count) return IRMutator::visit(loop);
      // Halide's loop over the cache lines of a wide vector steps by 64 elements, where it means bytes.
      const ir::ScopedValue<int> within(lines, static_cast<int>(*count));
      return mutate(ir::substitute(loop->name, 0, loop->body));
    }
    ir::Stmt visit(const ir::Evaluate* statement) override {
      const ir::Call* call = ir::Call::as_intrinsic(statement->value, {ir::Call::prefetch});
      const auto* input = call ? call->args[0].as<ir::Variable>() : nullptr;
      if (!input) return statement;
      std::vector<ir::Stmt> all;
      const auto fetch = [&](const std::string& buffer, Halide::Type type) {
        for (int line = 0; line < lines; ++line)
          all.push_back(ir::Evaluate::make(prefetch_to_l2(
              buffer, Halide::cast<int64_t>(call->args[1]) * type.bytes() + line * cache_line)));
      };
      fetch(input->name, call->type);
      for (const auto& [output, mirror] : *outputs) {
        if (mirror && mirror->name() == input->name) fetch(output.name(), output.type());
      }
      return ir::Block::make(all);
    }
  } mirror;
  mirror.outputs = &mirrors;
  return mirror.mutate(body);
}

}  // namespace primfuse
