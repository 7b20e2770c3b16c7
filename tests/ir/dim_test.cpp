#include <cmath>
#include <random>

#include "tests/ir/helpers.h"

namespace primfuse {
namespace {

constexpr int64_t largest = 6;
const Dim n = Dim::symbol("n");
const Dim m = Dim::symbol("m");

/// A dim, and its value for each n and m up to `largest`, computed without Dim.
struct Sample {
  Dim dim;
  Ints values;
};

DimValues point(size_t index) { return {{"n", index / (largest + 1)}, {"m", index % (largest + 1)}}; }

class RandomDims {
 public:
  /// Tight bounds let other proofs succeed than the default ones do.
  RandomDims(unsigned seed, Range range) : random_(seed), range_(range) {}

  Sample draw(int depth) {
    if (depth == 0) return leaf();
    const Sample a = draw(depth - 1);
    const Sample b = draw(static_cast<int>(random_() % depth));
    const auto combine = [&](const Dim& dim, auto op) {
      Sample result{dim, a.values};
      std::ranges::transform(a.values, b.values, result.values.begin(), op);
      return result;
    };
    switch (random_() % 7) {
      case 0: return combine(a.dim + b.dim, std::plus());
      case 1: return combine(a.dim - b.dim, std::minus());
      case 2: return combine(a.dim * b.dim, std::multiplies());
      case 3: return combine(min(a.dim, b.dim), std::ranges::min);
      case 4: return combine(max(a.dim, b.dim), std::ranges::max);
      case 5:
        return combine(floor_div(a.dim, b.dim), [](double x, double y) { return y ? std::floor(x / y) : 0; });
      default:
        return combine(ceil_div(a.dim, b.dim), [](double x, double y) { return y ? std::ceil(x / y) : 0; });
    }
  }

 private:
  Sample leaf() {
    const auto kind = random_() % 4;
    const std::string name = kind == 0 ? "n" : "m";
    const int64_t number = static_cast<int64_t>(random_() % 12) - 3;
    Sample sample{kind < 2 ? Dim::symbol(name, range_) : number, {}};
    for (int i = 0; i < (largest + 1) * (largest + 1); ++i)
      sample.values.push_back(kind < 2 ? point(i).at(name) : number);
    return sample;
  }

  std::mt19937 random_;
  Range range_;
};

TEST(Dim, AgreesWithBruteForceOnRandomExpressions) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    const auto [dim, values] = RandomDims(seed, seed % 2 ? Range{} : Range{0, largest}).draw(1 + seed % 4);
    for (size_t i = 0; i < values.size(); ++i) {
      ASSERT_EQ(evaluate(dim, point(i)), values[i]) << "seed " << seed << ": " << dim;
      ASSERT_TRUE(dim.range().contains(values[i])) << "seed " << seed << ": " << dim;
    }
  }
}

TEST(Dim, ProvesOnlyWhatIsTrue) {
  int proofs = 0;
  for (unsigned seed = 0; seed < 10000; ++seed) {
    RandomDims dims(seed, seed % 2 ? Range{} : Range{0, largest});
    const Sample a = dims.draw(1 + seed % 3);
    const Sample b = dims.draw(seed % 3);
    const bool at_most = provably_at_most(a.dim, b.dim);
    const bool different = provably_different(a.dim, b.dim);
    proofs += at_most && !(a.dim - b.dim).constant() ? 1 : 0;
    for (size_t i = 0; i < a.values.size(); ++i) {
      ASSERT_TRUE(!at_most || a.values[i] <= b.values[i]) << a.dim << " <= " << b.dim;
      ASSERT_TRUE(!different || a.values[i] != b.values[i]) << a.dim << " != " << b.dim;
    }
  }
  EXPECT_GT(proofs, 500);
}

TEST(Dim, EqualPolynomialsCompareEqual) {
  EXPECT_EQ((n + 1) * (n - 1), n * n - 1);
  EXPECT_EQ(n * m - m * n, 0);
  EXPECT_EQ(min(n, m), min(m, n));
  EXPECT_EQ(broadcast(broadcast(n, m), n), broadcast(m, n));
  EXPECT_EQ(exact_quotient(n * n - m * m, n + m), n - m);
  EXPECT_EQ(exact_quotient(n + 1, 2), std::nullopt);
}

TEST(Dim, DivisionIsNoReciprocal) {
  EXPECT_EQ(evaluate(floor_div(n, 2) * 2, {{"n", 5}}), 4);
  EXPECT_EQ(floor_div(4 * n + 3, 2), 2 * n + 1);
  EXPECT_EQ(floor_div(floor_div(n, 2), 3), floor_div(n, 6));
}

TEST(Dim, BoundsDecideExtremes) {
  const Dim bounded = Dim::symbol("s", {1, 512});
  EXPECT_EQ(min(bounded, 512), bounded);
  EXPECT_EQ(max(floor_div(n, 2), n), n);
  EXPECT_EQ(Dim::symbol("s", {7, 7}), 7);
}

TEST(Dim, IsWrittenAsTheTextFormatReadsIt) {
  EXPECT_EQ(to_text(2 * n + floor_div(m, 2) - 1), "2 * n + floor_div(m, 2) - 1");
  EXPECT_EQ(to_text(-Dim::symbol("past + 1")), "-\"past + 1\"");
}

TEST(Dim, ClampsOfOneSliceAfterAnotherDoNotNest) {
  Dim length = n;
  for (int i = 0; i < 100; ++i) length = max(max(length - 1, 0) - min(length, 1), 0);
  EXPECT_EQ(length, max(n - 200, 0));
}

TEST(Dim, ASizeThatEachStepUsesTwiceStaysSmall) {
  const auto deep = [](auto size, const auto& other, auto divide) {
    for (int i = 0; i < 300; ++i) size = divide(size + other, 2) + divide(size + i, 3);
    return size;
  };
  const Dim size = deep(n, m, floor_div);
  EXPECT_EQ(size, deep(n, m, floor_div));
  EXPECT_NE(size, deep(m, n, floor_div));
  EXPECT_EQ(evaluate(size, {{"n", 1000}, {"m", 77}}), deep(1000, 77, std::divides()));
  EXPECT_TRUE(mentions(size, n));
  EXPECT_LT(to_text(size).size(), 4000U);
}

TEST(Dim, RefusesWhatWouldOverflow) {
  EXPECT_ERROR(Dim(max_extent) * max_extent * 4, "64 bits");
  Dim nested = n;
  EXPECT_ERROR(for (int i = 0; i < 5000; ++i) nested = floor_div(nested, nested + m), "2048 steps");
  EXPECT_ERROR(evaluate(n, {}), "n has no value");
}

TEST(Constraints, RecordOnlyWhatIsOpen) {
  Constraints shapes;
  shapes.require_equal(n + n, 2 * n, "proved");
  shapes.require_at_most(n, n + m, "proved");
  shapes.require_at_most(n, 512, "open");
  shapes.require_at_most(n, 512, "again");
  EXPECT_EQ(joined(shapes.checks()), "n <= 512");
  EXPECT_TRUE(shapes.checks()[0].holds({{"n", 512}}));
  EXPECT_FALSE(shapes.checks()[0].holds({{"n", 513}}));
  EXPECT_ERROR(shapes.require_equal(2 * n, 7, "needs {}", "even"), "needs even: 2 * n != 7");
  EXPECT_ERROR(shapes.require_at_most(n + 1, n, "never"), "never: n + 1 > n");
}

TEST(Constraints, EqualitiesGiveOneForm) {
  Constraints shapes;
  shapes.require_equal(n, m, "first");
  EXPECT_EQ(shapes.canonical(n - m), 0);
  shapes.require_equal(m, 4, "second");
  EXPECT_EQ(shapes.canonical(floor_div(n, 2)), 2);
  EXPECT_ERROR(shapes.require_equal(n, 5, "third"), "4 != 5");
}

TEST(Constraints, ChecksDecideAClampOnlyIfTheyImplyIt) {
  for (const int least : {1, 2}) {
    Constraints shapes;
    shapes.require_at_most(least, n, "given");
    const Dim extent = shapes.broadcast(n - min(n, 2), n - 2, [] { return "apart"; });
    EXPECT_EQ(extent == n - 2, least == 2);
    EXPECT_EQ(shapes.checks().size() == 1, least == 2);
  }
}

TEST(Constraints, BroadcastAcceptsExactlyWhatNumPyDoes) {
  Constraints shapes;
  const Dim extent = shapes.broadcast(n, m, [] { return "apart"; });
  for (int i = 0; i < (largest + 1) * (largest + 1); ++i) {
    const int64_t a = point(i).at("n");
    const int64_t b = point(i).at("m");
    const bool holds =
        std::ranges::all_of(shapes.checks(), [&](const Constraint& c) { return c.holds(point(i)); });
    ASSERT_EQ(holds, a == b || a == 1 || b == 1) << a << " with " << b;
    EXPECT_TRUE(!holds || evaluate(extent, point(i)) == (a == 1 ? b : a)) << a << " with " << b;
  }
  EXPECT_ERROR(shapes.broadcast(3, 4, [] { return "apart"; }), "apart");
}

}  // namespace
}  // namespace primfuse
