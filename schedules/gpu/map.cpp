#include "schedules/gpu/grids.h"

namespace primfuse::gpu {
namespace {

using Halide::cast;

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
        values_(thread_, version) {
    for (const int axis : kernel_.kept_axes()) {
      if (std::ranges::count(tiling.unrolled, axis) == 0) spread_.push_back(axis);
    }
  }

  Grid run() && {
    const std::vector<Share> shares = tiling_.transposed ? share_of_a_tile() : shares_in_order();
    // All is computed before anything is stored, so that no load waits for a branch.
    std::vector<std::vector<Chunk>> chunks;
    for (const Share& share : shares) chunks.push_back(computed(share.first));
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
  std::vector<Share> share_of_a_tile() {
    Share share{Point(kernel_.rank()), Halide::Internal::const_true()};
    Axes others = spread_;
    Expr number = Thread::block();
    blocks_ = as_index(1);
    const auto place = [&](int axis, int length, const Expr& within) {
      const Expr extent = values_.count_of({axis});
      const Expr tiles = ceil_quotient(extent, length);
      const Expr coordinate = thread_.let(remainder(number, tiles) * length + within);
      share.first[axis] = thread_.let(cast<int32_t>(min(coordinate, extent - 1)));
      share.valid = share.valid && coordinate < extent;
      number = thread_.let(quotient(number, tiles));
      blocks_ *= tiles;
      std::erase(others, axis);
    };
    place(*version_.chunks.axis, tile_width, remainder(Thread::index(), tile_width));
    place(*tiling_.transposed, tile_height, quotient(Thread::index(), tile_width));
    blocks_ *= values_.count_of(others);
    share.first = values_.located(share.first, others, number);
    return {share};
  }

  /// The chunk at each coordinate of the unrolled axes.
  std::vector<Chunk> computed(Point point) {
    std::vector<Chunk> chunks;
    for (int64_t copy = 0; copy < kernel_.extent_of(tiling_.unrolled).constant(); ++copy) {
      int64_t rest = copy;
      for (const int axis : reversed(tiling_.unrolled)) {
        const int64_t extent = *kernel_.axes[axis].extent.constant();
        point[axis] = static_cast<int>(rest % extent);
        rest /= extent;
      }
      for (const Point& lane : chunks.emplace_back(values_.chunk_at(point))) {
        for (const Store& store : kernel_.stores) values_.at(store.step, lane);
      }
    }
    return chunks;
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
