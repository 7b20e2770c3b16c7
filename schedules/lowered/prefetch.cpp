#include <ranges>

#include "passes/fusion/dot_axes.h"
#include "schedules/cpu/tiling.h"
#include "schedules/lowered/rewrites.h"

namespace primfuse {
namespace {

/// Only so many of the last tiles of rows fetch the next panel, since that costs an instruction in each step.
constexpr int most_row_tiles = 12;
/// More prefetches in a row would wait for one another.
constexpr int most_lines_at_once = 64;
/// Covers the latency of a busy memory.
constexpr int bytes_ahead = 4096;

struct FirstLoad : ir::IRVisitor {
  explicit FirstLoad(const std::string& name) : buffer(name) {}

  using IRVisitor::visit;
  void visit(const ir::For* /*loop*/) override { has_loops = true; }
  void visit(const ir::Load* load) override {
    const auto* ramp = load->index.as<ir::Ramp>();
    if (load->name == buffer && ramp && !address.defined()) address = ramp->base;
    IRVisitor::visit(load);
  }
  void visit(const ir::Let* let) override { visit_let(*let); }
  void visit(const ir::LetStmt* let) override { visit_let(*let); }

  void visit_let(const auto& let) {
    let.value.accept(this);
    const bool was_found = address.defined();
    let.body.accept(this);
    if (address.defined() && !was_found) address = ir::substitute(let.name, let.value, address);
  }

  const std::string& buffer;
  Expr address;
  bool has_loops = false;
};

/// Where code without loops first loads a vector of the buffer, with none of that code's own names.
Expr first_address(const ir::Stmt& body, const std::string& buffer) {
  FirstLoad finder(buffer);
  body.accept(&finder);
  return finder.has_loops ? Expr() : finder.address;
}

/// The first iteration of each loop.
ir::Stmt first_iterations(const ir::Stmt& body) {
  return rewrite_each<ir::For>(body, [](const ir::For& loop) {
    return ir::LetStmt::make(loop.name, loop.min, first_iterations(loop.body));
  });
}

/// The values are LLVM's.
enum class Cache : uint8_t { l2 = 2, l1 = 3 };

/// Halide's own prefetch is non-temporal, so its lines are lost when they leave L1. Its runtime declares the
/// intrinsic that this calls.
Expr fetch_into(Cache cache, const Expr& address) {
  constexpr int for_reading = 0;
  constexpr int of_data = 1;
  return call_extern(Halide::Int(32), "llvm.prefetch.p0",
                     {address, for_reading, static_cast<int>(cache), of_data});
}

Expr prefetch_to_l2(const std::string& buffer, const Expr& byte_offset) {
  return fetch_into(Cache::l2, byte_of(buffer, byte_offset));
}

/// Where a map or a row kernel fetches its operands to.
Cache cache_for_operands(const Variant& variant) { return variant.fetches_into_l1() ? Cache::l1 : Cache::l2; }

/// Replaces the body of each of a dot's loops over its tiles of rows.
ir::Stmt rewrite_row_tiles(const ir::Stmt& body, const std::function<ir::Stmt(const ir::For&)>& new_body) {
  return rewrite_each<ir::For>(body, [&](const ir::For& loop) {
    return loop.name.ends_with(".row_tile") ? with_body(loop, new_body(loop)) : ir::Stmt();
  });
}

Expr iterations_done(const ir::For& loop) {
  return Halide::cast<int64_t>(ir::Variable::make(Halide::Int(32), loop.name) - loop.min);
}

Expr offset_named(const std::string& name) { return ir::Variable::make(Halide::Int(64), name); }

bool fetches_lines(const Version& version) {
  const auto* stencil = std::get_if<StencilTiling>(&version.tiling);
  return version.streams && stencil && stencil->slid && stencil->tiled.empty() && !stencil->buffered.empty();
}

/// Makes each dense load of a buffer in `distances` fetch the bytes that lie so far ahead of it.
class LoadPrefetcher : public ir::IRMutator {
 public:
  /// With a `stage`, only the loads of that Func fetch. An empty name stands for the loads outside any Func.
  LoadPrefetcher(std::optional<std::string> stage, std::map<std::string, Expr> distances, int cache_line,
                 Cache into)
      : stage_(std::move(stage)), distances_(std::move(distances)), cache_line_(cache_line), into_(into) {}

 protected:
  using IRMutator::visit;

  ir::Stmt visit(const ir::ProducerConsumer* node) override {
    const ir::ScopedValue<bool> within(in_stage_,
                                       node->is_producer && stage_ ? node->name == *stage_ : in_stage_);
    return IRMutator::visit(node);
  }

  Expr visit(const ir::Load* load) override {
    const Expr start = dense_start(load->index);
    if (!in_stage_ || !distances_.contains(load->name) || !start.defined()) return load;
    const Expr first = Halide::cast<int64_t>(start) * load->type.bytes() + distances_.at(load->name);
    Expr value = load;
    for (int byte = 0; byte < load->type.bytes() * load->type.lanes(); byte += cache_line_) {
      value =
          ir::Call::make(load->type, ir::Call::return_second,
                         {fetch_into(into_, byte_of(load->name, first + byte)), value}, ir::Call::Intrinsic);
    }
    return value;
  }

 private:
  std::optional<std::string> stage_;
  std::map<std::string, Expr> distances_;
  int cache_line_;
  Cache into_;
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

/// Makes each tile of a dot fetch the cache lines of its result, and of a residual, before it sums.
ir::Stmt prefetch_results(const ir::Stmt& body, const Scheduled& scheduled) {
  const auto* tiling = std::get_if<DotTiling>(&scheduled.version.tiling);
  if (!tiling || !tiling->fetches_result) return body;
  ResultPrefetcher prefetcher(scheduled.composed, scheduled.version.kernel);
  return rewrite_row_tiles(body, [&](const ir::For& tiles) {
    return ir::Block::make(without_unused_lets(prefetcher.mutate(tiles.body)), tiles.body);
  });
}

/// Makes the loads of a streaming version, or of a large row kernel, fetch what they will load soon: the next
/// row, or a little further along a map. While a loop waits for its arithmetic, the CPU's own prefetching
/// falls behind.
ir::Stmt prefetch_ahead(const ir::Stmt& body, const Scheduled& scheduled) {
  const ComposedKernel& composed = scheduled.composed;
  const Kernel& kernel = scheduled.version.kernel;
  const auto* row = std::get_if<RowTiling>(&scheduled.version.tiling);
  const Axes kept = kernel.kept_axes();
  const Cache into = cache_for_operands(scheduled.variant);
  // A row's costly stage has a prefetch in its schedule.
  const bool fetches_rows =
      row && row->prefetches && row->cached.empty() && !row->across && into == Cache::l1;
  if (!(scheduled.version.streams || fetches_rows) || kept.empty() || fetches_lines(scheduled.version))
    return body;
  std::map<std::string, Expr> distances;
  for (const auto& [id, value] : composed.steps) {
    const auto* load = kernel.steps[id].as<step::Load>();
    // A load that stands still along the outermost loop is soon in cache.
    if (!load || load->address.strides[kept.front()] == 0) continue;
    const Dim next_row = row ? load->address.strides[kept.back()] * byte_size(kernel.steps[id].dtype) : 0;
    distances[composed.inputs.at(load->buffer).name()] =
        composed.sizes(next_row + bytes_ahead / (into == Cache::l1 ? 2 : 1), Halide::Int(64));
  }
  const bool caches = row && !row->cached.empty() && composed.steps.contains(row->cached.back());
  const std::string stage = caches ? composed.steps.at(row->cached.back()).func.name() : "";
  return LoadPrefetcher(stage, distances, scheduled.variant.cache_line, into).mutate(body);
}

/// Makes a tile that runs down an outer axis fetch its later steps. They lie apart, and the CPU's own
/// prefetching starts anew at each.
ir::Stmt prefetch_down_columns(const ir::Stmt& body, const Scheduled& scheduled) {
  const auto& [composed, version, variant] = scheduled;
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
  return LoadPrefetcher(std::nullopt, distances, variant.cache_line, Cache::l2).mutate(body);
}

/// Makes a dot that reads a plain operand where it lies fetch ahead: down a matrix of one panel, and
/// otherwise along its rows, which are too many for the CPU to follow.
ir::Stmt prefetch_plain_operand(const ir::Stmt& body, const Scheduled& scheduled) {
  const auto& [composed, version, variant] = scheduled;
  const auto* tiling = std::get_if<DotTiling>(&version.tiling);
  if (!tiling || tiling->packs || second_operand(version.kernel).panels) return body;
  const step::Load& operand = second_operand(version.kernel);
  const int tile_bytes = tiling->columns * byte_size(version.kernel.buffers[operand.buffer]);
  const bool is_narrow = provably_at_most(version.kernel.axes[*dot_axes(version.kernel).column].extent,
                                          int64_t{4} * tiling->columns);
  const Expr distance(int64_t{is_narrow ? bytes_ahead : 2 * tile_bytes});
  return LoadPrefetcher(std::nullopt, {{composed.inputs.at(operand.buffer).name(), distance}},
                        variant.cache_line, Cache::l2)
      .mutate(body);
}

/// Makes a tile of few rows fetch each line of the next tile's weights and scales. It reads its own too
/// quickly for one prefetch in each step.
ir::Stmt prefetch_streamed_weights(const ir::Stmt& body, const Scheduled& scheduled) {
  const auto& [composed, version, variant] = scheduled;
  const auto* tiling = std::get_if<DotTiling>(&version.tiling);
  if (!tiling || !tiling->streams_weights || tiling->packs) return body;
  std::map<std::string, Expr> distances;
  for (const Step& step : version.kernel.steps) {
    const auto* load = step.as<step::Load>();
    if (!load || !load->panels) continue;
    const int64_t tile_bytes = load->panels->stride * (tiling->columns / panel_width) *
                               byte_size(version.kernel.buffers[load->buffer]);
    distances[composed.inputs.at(load->buffer).name()] = Expr(tile_bytes);
  }
  return LoadPrefetcher(std::nullopt, distances, variant.cache_line, cache_for_operands(variant))
      .mutate(body);
}

/// Makes a dot's inner loop fetch the packed weights of its next tile of columns, evenly over the last rows
/// that use the present ones. Otherwise the first rows wait for memory, and memory idles during the rest.
ir::Stmt prefetch_next_panels(const ir::Stmt& body, const Scheduled& scheduled) {
  const Kernel& kernel = scheduled.version.kernel;
  const auto* tiling = std::get_if<DotTiling>(&scheduled.version.tiling);
  if (!tiling || !tiling->prefetches || tiling->packs) return body;
  const step::Load& weights = second_operand(kernel);
  const std::string buffer = scheduled.composed.inputs.at(weights.buffer).name();
  const Expr stride(weights.panels->stride);
  const int element_bytes = byte_size(kernel.buffers[weights.buffer]);
  const int panels = (tiling->columns + panel_width - 1) / panel_width;
  return rewrite_row_tiles(body, [&](const ir::For& tiles) {
    const Expr fetching_tiles = min(tiles.extent, most_row_tiles);
    const Expr tiles_done = iterations_done(tiles) - (tiles.extent - fetching_tiles);
    const int bytes_each_step = tiling->columns * element_bytes;
    const Expr pace =
        Halide::cast<int64_t>(min((bytes_each_step - 1) / fetching_tiles + 1, scheduled.variant.cache_line));
    return rewrite_each<ir::For>(tiles.body, [&](const ir::For& loop) {
      const Expr address = first_address(loop.body, buffer);
      if (!address.defined()) return ir::Stmt();
      const Expr first = Halide::cast<int64_t>(ir::substitute(loop.name, loop.min, address));
      const Expr steps_done = tiles_done * (stride / panel_width) + first % stride / panel_width;
      const Expr start = (first / stride + panels) * stride * element_bytes + steps_done * pace;
      const Expr fetch =
          prefetch_to_l2(buffer, offset_named("next_panels") + iterations_done(loop) * offset_named("pace"));
      const ir::Stmt fetching = with_body(loop, ir::Block::make(ir::Evaluate::make(fetch), loop.body));
      return ir::IfThenElse::make(
          tiles_done >= 0, ir::LetStmt::make("pace", pace, ir::LetStmt::make("next_panels", start, fetching)),
          &loop);
    });
  });
}

/// The same for a dot that widens a panel first. Each tile of rows fetches its share of the next, before it
/// sums.
ir::Stmt prefetch_panels_to_widen(const ir::Stmt& body, const Scheduled& scheduled) {
  const Kernel& kernel = scheduled.version.kernel;
  const auto* tiling = std::get_if<DotTiling>(&scheduled.version.tiling);
  if (!tiling || !tiling->prefetches || !tiling->packs) return body;
  const step::Load& weights = second_operand(kernel);
  const std::string buffer = scheduled.composed.inputs.at(weights.buffer).name();
  const int element_bytes = byte_size(kernel.buffers[weights.buffer]);
  const Expr bytes(weights.panels->stride * tiling->columns / panel_width * element_bytes);
  const int line = scheduled.variant.cache_line;
  return rewrite_each<ir::Block>(body, [&](const ir::Block& block) {
    const auto nothing = [](const ir::For&) { return ir::Evaluate::make(0); };
    if (!rewrite_row_tiles(block.first, nothing).same_as(block.first)) return ir::Stmt();
    const Expr first = first_address(first_iterations(block.first), buffer);
    if (!first.defined()) return ir::Stmt();
    return ir::Block::make(
        block.first, rewrite_row_tiles(block.rest, [&](const ir::For& tiles) {
          const Expr lines = min((bytes / line - 1) / tiles.extent + 1, most_lines_at_once);
          const Expr next = Halide::cast<int64_t>(first) * element_bytes + bytes;
          const Expr done = iterations_done(tiles) * lines + ir::Variable::make(Halide::Int(32), "line");
          const ir::Stmt fetch = ir::For::make(
              "line", 0, Halide::cast<int32_t>(lines), ir::ForType::Serial, Halide::Partition::Never,
              Halide::DeviceAPI::None, ir::Evaluate::make(prefetch_to_l2(buffer, next + done * line)));
          return ir::Block::make(fetch, tiles.body);
        }));
  });
}

/// Makes a dot's inner loop fetch the weights of its later steps from L2. The CPU's own prefetching does not
/// keep up with the widest tiles.
ir::Stmt prefetch_within_panels(const ir::Stmt& body, const Scheduled& scheduled) {
  constexpr int steps_ahead = 8;
  const Kernel& kernel = scheduled.version.kernel;
  const auto* tiling = std::get_if<DotTiling>(&scheduled.version.tiling);
  if (!tiling || !tiling->fetches_steps) return body;
  const std::string buffer = tiling->packs
                                 ? scheduled.composed.dot_columns->func.name()
                                 : scheduled.composed.inputs.at(second_operand(kernel).buffer).name();
  const int element_bytes = byte_size(kernel.steps[dot_axes(kernel).dot].dtype);
  const int64_t step = tiling->packs ? tiling->columns : panel_width;
  const int64_t panel_stride = tiling->packs ? panel_width : second_operand(kernel).panels->stride;
  return rewrite_each<ir::For>(body, [&](const ir::For& loop) {
    const Expr first = first_address(loop.body, buffer);
    // A loop that fetches the next panels has no register to spare.
    const auto* block = loop.body.as<ir::Block>();
    if (!first.defined() || (block && block->first.as<ir::Evaluate>())) return ir::Stmt();
    // With the mask, LLVM steps one pointer for all the panels instead of one for each.
    const Expr line =
        Halide::reinterpret<int64_t>(byte_of(buffer, Halide::cast<int64_t>(first) * element_bytes)) &
        -scheduled.variant.cache_line;
    std::vector<ir::Stmt> statements = {loop.body};
    for (int column = 0; column < tiling->columns; column += tiling->lanes) {
      const int64_t ahead = steps_ahead * step + column / panel_width * panel_stride + column % panel_width;
      statements.push_back(ir::Evaluate::make(
          fetch_into(Cache::l1, reinterpret(Halide::Handle(), line + Expr(ahead * element_bytes)))));
    }
    return with_body(loop, ir::Block::make(statements));
  });
}

/// How far each part of a buffer that a stencil streams through, such as a colour's plane, lies from the
/// first.
std::vector<Dim> planes_of(const Kernel& kernel, int buffer, int slid) {
  constexpr size_t most_planes = 4;
  std::vector<Dim> planes;
  std::optional<Dim> first;
  for (const Step& step : kernel.steps) {
    const auto* load = step.as<step::Load>();
    if (!load || load->buffer != buffer || planes.size() == most_planes) continue;
    if (!first) first = load->address.offset;
    const Dim distance = load->address.offset - *first,
              near = longest_halo * (load->address.strides[slid] + 1);
    const auto is_near = [&](const Dim& plane) {
      return provably_at_most(distance - plane, near) && provably_at_most(plane - distance, near);
    };
    if (std::ranges::none_of(planes, is_near)) planes.push_back(distance);
  }
  return planes;
}

/// A stencil's first stage would wait for memory, which then idles through the others. So each stage fetches
/// its share of a later line of each input.
ir::Stmt prefetch_next_lines(const ir::Stmt& body, const Scheduled& scheduled) {
  if (!fetches_lines(scheduled.version)) return body;
  const auto& tiling = std::get<StencilTiling>(scheduled.version.tiling);
  const auto stages =
      static_cast<int>(std::ranges::count(tiling.buffered, false, &BufferedStep::joins_previous)) + 1;
  const int cache_line = scheduled.variant.cache_line;
  const auto fetching = [&](const ir::For& run, const ir::Stmt& step, int buffer) {
    const Halide::ImageParam& input = scheduled.composed.inputs.at(buffer);
    const Expr first = first_address(first_iterations(run.body), input.name());
    if (!first.defined() || !ir::expr_uses_var(first, run.name)) return step;
    const int bytes = input.type().bytes();
    const auto byte_at = [&](int lines) {
      const Expr later = ir::Variable::make(Halide::Int(32), run.name) + tiling.warm_up + lines;
      return Halide::cast<int64_t>(ir::substitute(run.name, later, first)) * bytes;
    };
    const std::string start = input.name() + ".ahead", share = input.name() + ".share",
                      pace = input.name() + ".pace";
    // A stage may have several loops, for its borders. Their names start alike.
    std::vector<std::string> seen;
    const ir::Stmt result = rewrite_each<ir::For>(step, [&](const ir::For& line) {
      const std::string func = line.name.substr(0, line.name.find('.'));
      if (std::ranges::count(seen, func) == 0) seen.push_back(func);
      const auto stage = static_cast<int>(std::ranges::find(seen, func) - seen.begin());
      const int lanes = func == scheduled.composed.output.func.name() ? tiling.result.lanes : tiling.lanes;
      const int lines = (lanes * bytes - 1) / stages / cache_line + 1;
      const Expr next =
          offset_named(start) + offset_named(share) * stage + iterations_done(line) * offset_named(pace);
      std::vector<ir::Stmt> statements;
      for (const Dim& plane : planes_of(scheduled.version.kernel, buffer, *tiling.slid)) {
        for (int i = 0; i < lines; ++i) {
          const Expr offset =
              scheduled.composed.sizes(plane * bytes + int64_t{i} * cache_line, Halide::Int(64));
          statements.push_back(ir::Evaluate::make(prefetch_to_l2(input.name(), next + offset)));
        }
      }
      statements.push_back(line.body);
      return ir::LetStmt::make(pace, min(offset_named(share) / max(line.extent, 1), lines * cache_line),
                               with_body(line, ir::Block::make(statements)));
    });
    return ir::LetStmt::make(start, byte_at(3),
                             ir::LetStmt::make(share, (byte_at(4) - byte_at(3)) / stages, result));
  };
  return rewrite_each<ir::For>(body, [&](const ir::For& run) {
    if (run.name.find(fmt::format(".i{}.{}", *tiling.slid, run_loop)) == std::string::npos) return ir::Stmt();
    ir::Stmt step = run.body;
    for (const int buffer : std::views::keys(scheduled.composed.inputs)) step = fetching(run, step, buffer);
    return with_body(run, step);
  });
}

/// Makes each of Halide's prefetches of an input reach all its cache lines, and adds one of each output that
/// is addressed alike. A store waits for its cache line as a load does, but Halide can prefetch only what the
/// stage itself touches.
ir::Stmt prefetch_outputs_too(const ir::Stmt& body, const Scheduled& scheduled) {
  const Mirrors mirrors = mirrored_inputs(scheduled.composed, scheduled.version.kernel);
  const auto with_lines = [&](const ir::Stmt& prefetches, int64_t lines) {
    return rewrite_each<ir::Evaluate>(prefetches, [&](const ir::Evaluate& statement) {
      const ir::Call* call = ir::Call::as_intrinsic(statement.value, {ir::Call::prefetch});
      const auto* input = call ? call->args[0].as<ir::Variable>() : nullptr;
      if (!input) return ir::Stmt(&statement);
      std::vector<ir::Stmt> all;
      const auto fetch = [&](const std::string& buffer, Halide::Type type) {
        const Expr first = Halide::cast<int64_t>(call->args[1]) * type.bytes();
        for (int line = 0; line < lines; ++line)
          all.push_back(
              ir::Evaluate::make(fetch_into(cache_for_operands(scheduled.variant),
                                            byte_of(buffer, first + line * scheduled.variant.cache_line))));
      };
      fetch(input->name, call->type);
      for (const auto& [output, mirror] : mirrors) {
        if (mirror && mirror->name() == input->name) fetch(output.name(), output.type());
      }
      return ir::Block::make(all);
    });
  };
  // Halide's loop over the cache lines of a wide vector steps by 64 elements, where it means bytes.
  const ir::Stmt unrolled = rewrite_each<ir::For>(body, [&](const ir::For& loop) {
    const auto lines =
        loop.name.starts_with("prefetch_split") ? ir::as_const_int(ir::simplify(loop.extent)) : std::nullopt;
    return lines ? with_lines(ir::substitute(loop.name, 0, loop.body), *lines) : ir::Stmt();
  });
  return with_lines(unrolled, 1);
}

}  // namespace primfuse
