#include <ranges>

#include "schedules/gpu/grids.h"

namespace primfuse::gpu {
namespace {

/// Eight neighbours of four bytes fill a sector, which is the unit of a store.
constexpr int tile_width = 8;
constexpr int tile_height = block_threads / tile_width;

/// A chunk of a thread. One beyond the end is moved onto the last, and is not stored.
struct Share {
  Point first;
  Expr valid;
};

class MapSchedule {
 public:
  MapSchedule(const Version& version, const MapTiling& tiling, const Halide::Target& target)
      : version_(version),
        kernel_(version.kernel),
        tiling_(tiling),
        thread_(target),
        values_(thread_, kernel_, version.chunks) {
    for (const int axis : kernel_.kept_axes()) {
      if (std::ranges::count(version.chunks.within, axis) == 0) spread_.push_back(axis);
    }
  }

  Grid run() && {
    const std::vector<Share> shares = tiling_.transposed ? shares_of_a_tile() : shares_in_order();
    // All is loaded, then computed and then stored, so that no load waits for a branch.
    std::vector<std::vector<Chunk>> chunks(shares.size());
    for (size_t i = 0; i < shares.size(); ++i) {
      for (const Point& point : values_.each_within(shares[i].first))
        chunks[i].push_back(values_.chunk_at(point));
    }
    for (const Point& point : chunks | std::views::join | std::views::join) {
      for (const Store& store : kernel_.stores) values_.at(store.step, point);
    }
    for (size_t i = 0; i < shares.size(); ++i) {
      thread_.when(shares[i].valid, [&] {
        for (const Chunk& chunk : chunks[i]) {
          for (int store = 0; store < std::ssize(kernel_.stores); ++store) values_.store(store, chunk);
        }
      });
    }
    return std::move(thread_).finish(blocks_);
  }

 private:
  /// Neighbouring threads take neighbouring chunks, so their accesses coalesce.
  std::vector<Share> shares_in_order() {
    const Expr count = values_.count_of(spread_);
    blocks_ = ceil_quotient(count, tiling_.chunks * block_threads);
    std::vector<Share> shares;
    for (int i = 0; i < tiling_.chunks; ++i) {
      const Expr number =
          thread_.let((Thread::block() * tiling_.chunks + i) * block_threads + Thread::index());
      shares.push_back({values_.located({}, spread_, min(number, count - 1)), number < count});
    }
    return shares;
  }

  /// A block stores whole sectors along one axis, and between its warps reads whole cache lines along the
  /// other.
  std::vector<Share> shares_of_a_tile() {
    const int inner = *version_.chunks.axis;
    const int outer = *tiling_.transposed;
    Axes others = spread_;
    std::erase_if(others, [&](int axis) { return axis == inner || axis == outer; });
    const Expr across = ceil_quotient(values_.count_of({inner}), tile_width * tiling_.chunks);
    const Expr down = ceil_quotient(values_.count_of({outer}), tile_height);
    blocks_ = across * down * values_.count_of(others);

    const Expr tile_row = thread_.let(quotient(Thread::block(), across));
    const auto moved = [&](Share share, int axis, const Expr& coordinate) {
      const Expr extent = values_.count_of({axis});
      return Share{values_.located(share.first, {axis}, min(coordinate, extent - 1)),
                   share.valid && coordinate < extent};
    };
    const Share row =
        moved({values_.located({}, others, quotient(tile_row, down)), Halide::Internal::const_true()}, outer,
              thread_.let(remainder(tile_row, down) * tile_height + Thread::index() / tile_width));
    const Expr first = thread_.let(remainder(Thread::block(), across) * (tile_width * tiling_.chunks) +
                                   Thread::index() % tile_width);
    std::vector<Share> shares;
    for (int i = 0; i < tiling_.chunks; ++i) shares.push_back(moved(row, inner, first + i * tile_width));
    return shares;
  }

  const Version& version_;
  const Kernel& kernel_;
  const MapTiling& tiling_;
  Thread thread_;
  Values values_;
  Axes spread_;  ///< Over the threads.
  Expr blocks_;
};

}  // namespace

std::vector<Grid> grids_of(const Version& version, const MapTiling& tiling, const Halide::Target& target) {
  return {MapSchedule(version, tiling, target).run()};
}

}  // namespace primfuse::gpu
