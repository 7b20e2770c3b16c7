#include <bit>
#include <map>
#include <ranges>
#include <set>

#include "schedules/lowered/rewrites.h"

namespace primfuse {
namespace {

constexpr int lanes = 16;

/// A vector, and the place in the result of each of its elements.
struct Part {
  Expr value;
  std::vector<int> places;

  std::set<int> destinations() const {
    std::set<int> vectors;
    for (const int place : places) vectors.insert(place / lanes);
    return vectors;
  }
};

class Transposition {
 public:
  explicit Transposition(const ir::Shuffle& interleave) {
    const int count = static_cast<int>(interleave.vectors.size());
    const int length = interleave.vectors[0].type().lanes();
    // Halide puts a fence after an interleaving of two. Without one, LLVM splits up a dot's accumulators.
    const int group = std::max(lanes / length, 2);
    for (int first = 0; first < count; first += group) {
      const auto begin = interleave.vectors.begin() + first;
      const std::vector<Expr> sources(begin, begin + group);
      const bool zips = length == lanes;
      const Expr joined =
          named(zips ? ir::Shuffle::make_interleave(sources) : ir::Shuffle::make_concat(sources));
      for (int start = 0; start < group * length; start += lanes) {
        Part& part = parts_.emplace_back(ir::Shuffle::make_slice(joined, start, 1, lanes));
        for (int i = start; i < start + lanes; ++i)
          part.places.push_back(first + (zips ? i / 2 * count + i % 2 : i % length * count + i / length));
      }
    }
  }

  Expr result() && {
    while (parts_[0].destinations().size() > 1) run_round();
    std::ranges::sort(parts_, {}, [](const Part& part) { return part.places[0]; });
    std::vector<Expr> vectors;
    for (const Part& part : parts_) vectors.push_back(part.value);
    Expr all = ir::Shuffle::make_concat(vectors);
    for (const auto& [name, value] : std::views::reverse(lets_)) all = ir::Let::make(name, value, all);
    return all;
  }

 private:
  Expr named(const Expr& value) {
    lets_.emplace_back(ir::unique_name("round"), value);
    return ir::Variable::make(value.type(), lets_.back().first);
  }

  /// Two parts with the same destinations become one for each half of those.
  void run_round() {
    std::ranges::stable_sort(parts_, {}, &Part::destinations);
    for (size_t i = 0; i < parts_.size(); i += 2) {
      const std::vector<Expr> sources = {parts_[i].value, parts_[i + 1].value};
      std::map<int, int> lane_for_place;
      for (int lane = 0; lane < 2 * lanes; ++lane)
        lane_for_place[parts_[i + lane / lanes].places[lane % lanes]] = lane;
      auto next = lane_for_place.begin();
      for (Part* half : {&parts_[i], &parts_[i + 1]}) {
        std::vector<int> indices(lanes);
        for (int lane = 0; lane < lanes; ++lane) std::tie(half->places[lane], indices[lane]) = *next++;
        half->value = named(ir::Shuffle::make(sources, indices));
      }
    }
  }

  std::vector<Part> parts_;
  std::vector<std::pair<std::string, Expr>> lets_;
};

}  // namespace

/// Makes each transposition of four-byte elements a few rounds of two-vector permutes. Left to Halide and
/// LLVM, it takes more than twice as many.
ir::Stmt transpose_in_rounds(const ir::Stmt& body, const Scheduled& scheduled) {
  if (!scheduled.variant.permutes_two_vectors()) return body;
  return rewrite_each<ir::Shuffle>(body, [](const ir::Shuffle& shuffle) {
    const int length = shuffle.vectors[0].type().lanes();
    const bool fits = shuffle.type.bytes() == 4 && shuffle.type.lanes() >= 4 * lanes && length >= 4 &&
                      lanes % length == 0 && std::has_single_bit(shuffle.vectors.size());
    return fits && shuffle.is_interleave() ? Transposition(shuffle).result() : Expr();
  });
}

}  // namespace primfuse
