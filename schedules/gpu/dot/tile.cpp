#include "schedules/gpu/dot/tile.h"

namespace primfuse::gpu {
namespace {

int most_lanes_of(const Memory& memory) { return memory.type.bytes() == 4 ? 4 : 1; }

}  // namespace

ResultTile::ResultTile(Thread& thread, const Version& version, const DotTiling& tiling, Matrices matrices)
    : thread_(thread),
      kernel_(version.kernel),
      chunks_(version.chunks),
      tile_(tiling.tile),
      matrices_(std::move(matrices)),
      values_(thread, kernel_, {}) {
  const Expr across = ceil_quotient(values_.count_of(matrices_.b.lines), tile_.columns);
  const Expr down = ceil_quotient(values_.count_of(matrices_.a.lines), tile_.rows);
  blocks_ = across * down * values_.count_of(matrices_.batch);
  const Expr tile_row = thread_.let(quotient(Thread::block(), across));
  matrix_ = values_.located({}, matrices_.batch, quotient(tile_row, down));
  first_row_ = thread_.let(remainder(tile_row, down) * tile_.rows);
  first_column_ = thread_.let(remainder(Thread::block(), across) * tile_.columns);
}

// There is a tile in shared memory for each layer of warps.
Memory ResultTile::share(const Exprs& sums, const WarpProduct& product, const Expr& layer) {
  thread_.barrier();
  thread_.release_shared();
  Memory results = thread_.shared(sums[0].type(), tile_.warps_deep * tile_.rows * row_stride());
  const auto [first_row, rows] = product.lines(0);
  const auto [first_column, columns] = product.lines(1);
  int together = 1;
  while (together < most_lanes_of(results) && columns[together] == together) ++together;
  const Expr first = thread_.let(((layer * tile_.rows + first_row) * row_stride() + first_column) / together);
  auto next = sums.begin();
  for (const int row : rows) {
    for (size_t i = 0; i < columns.size(); i += together, next += together)
      thread_.store_lanes(results.from(row * row_stride() + columns[i]), first, {next, next + together});
  }
  thread_.barrier();
  return results;
}

Exprs ResultTile::chunk_of(const Memory& results, const Expr& row, const Expr& column) {
  const int lanes = std::min(chunks_.lanes, most_lanes_of(results));
  Exprs sums(chunks_.lanes);
  for (int layer = 0; layer < tile_.warps_deep; ++layer) {
    for (int first = 0; first < chunks_.lanes; first += lanes) {
      const Exprs terms = thread_.load_lanes(results.from(layer * tile_.rows * row_stride() + first),
                                             row * (row_stride() / lanes) + column / lanes, lanes);
      for (int i = 0; i < lanes; ++i)
        sums[first + i] = layer == 0 ? terms[i] : values_.apply(ScalarOp::add, {sums[first + i], terms[i]});
    }
  }
  return sums;
}

// The epilogue is a map over the tile. A thread keeps its chunk of the columns, and goes down the rows.
void ResultTile::finish(const Exprs& sums, const WarpProduct& product, const Expr& layer) {
  const Memory results = share(sums, product, layer);
  Values epilogue(thread_, kernel_, chunks_);
  const int chunks_in_row = tile_.columns / chunks_.lanes;
  const int rows_at_once = std::min(tile_.threads() / chunks_in_row, tile_.rows);
  const int in_flight =
      std::clamp(elements_per_thread(kernel_) / chunks_.lanes, 1, std::min(4, tile_.rows / rows_at_once));
  const Expr own_row = thread_.let(Thread::index() / chunks_in_row);
  const Expr column = thread_.let(Thread::index() % chunks_in_row * chunks_.lanes);
  const Expr rows = values_.count_of(matrices_.a.lines);
  thread_.when(own_row < tile_.rows && first_column_ + column < values_.count_of(matrices_.b.lines), [&] {
    const Point top = values_.located(matrix_, matrices_.b.lines, first_column_ + column);
    thread_.loop(tile_.rows / rows_at_once / in_flight, [&](const Expr& turn) {
      Exprs own_rows;
      std::vector<Chunk> chunks;
      for (int i = 0; i < in_flight; ++i) {
        own_rows.push_back(thread_.let((turn * in_flight + i) * rows_at_once + own_row));
        chunks.push_back(epilogue.chunk_at(
            values_.located(top, matrices_.a.lines, min(first_row_ + own_rows[i], rows - 1))));
      }
      for (int i = 0; i < in_flight; ++i) {
        const Exprs totals = chunk_of(results, own_rows[i], column);
        for (int lane = 0; lane < chunks_.lanes; ++lane) {
          epilogue.define(matrices_.dot, chunks[i][lane], totals[lane]);
          for (const Store& store : kernel_.stores) epilogue.at(store.step, chunks[i][lane]);
        }
        thread_.when(first_row_ + own_rows[i] < rows, [&] {
          for (int store = 0; store < std::ssize(kernel_.stores); ++store) epilogue.store(store, chunks[i]);
        });
      }
    });
  });
}

}  // namespace primfuse::gpu
