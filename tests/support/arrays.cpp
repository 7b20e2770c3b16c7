#include "tests/support/arrays.h"

#include <cmath>
#include <random>

namespace primfuse {
namespace {

constexpr int64_t max_printed = 8;

bool is_within(Scalar actual, Scalar expected, Tolerance tolerance) {
  const double a = actual.as_real();
  const double e = expected.as_real();
  if (!is_real(actual.dtype()) && !is_real(expected.dtype())) {
    return a == e && actual.as_integer() == expected.as_integer();
  }
  if (std::isnan(e)) return std::isnan(a);
  if (std::isinf(e) || std::isinf(a)) return a == e;
  return std::abs(a - e) <= tolerance.absolute + tolerance.relative * std::abs(e);
}

Ints coordinates_of(int64_t index, const Ints& shape) {
  Ints coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) coordinates[axis] = index % shape[axis];
  return coordinates;
}

class CloseMatcher : public testing::MatcherInterface<const Array&> {
 public:
  CloseMatcher(Array expected, Tolerance tolerance) : expected_(std::move(expected)), tolerance_(tolerance) {}

  bool MatchAndExplain(const Array& actual, testing::MatchResultListener* listener) const override {
    if (actual.shape() != expected_.shape()) {
      *listener << "whose shape differs";
      return false;
    }
    int64_t wrong = 0;
    for (int64_t i = 0; i < actual.size(); ++i) {
      if (is_within(actual.at(i), expected_.at(i), tolerance_) || ++wrong > max_printed) continue;
      *listener << fmt::format("\n  [{}] is {}, not {}", joined(coordinates_of(i, actual.shape())),
                               actual.at(i), expected_.at(i));
    }
    if (wrong > 0) *listener << fmt::format("\n  {} of {} elements are wrong", wrong, actual.size());
    return wrong == 0;
  }

  void DescribeTo(std::ostream* out) const override {
    *out << fmt::format("is within {} + {} * |x| of ", tolerance_.absolute, tolerance_.relative);
    PrintTo(expected_, out);
  }

 private:
  Array expected_;
  Tolerance tolerance_;
};

}  // namespace

Array uniform(DType dtype, Ints shape, double low, double high, Seed seed) {
  // The standard fixes the engine's output, but not that of its distributions.
  std::mt19937_64 engine(static_cast<uint64_t>(seed));
  Array array(dtype, std::move(shape));
  for (int64_t i = 0; i < array.size(); ++i) {
    const double unit = std::ldexp(static_cast<double>(engine() >> 11U), -53);
    const double value = is_real(dtype) ? std::lerp(low, high, unit)
                                        : std::min(std::floor(std::lerp(low, high + 1, unit)), high);
    array.set(i, Scalar::real(value));
  }
  return array;
}

Array uniform(Ints shape, double low, double high, Seed seed) {
  return uniform(DType::f32, std::move(shape), low, high, seed);
}

Array array_of(DType dtype, Ints shape, const std::vector<double>& values) {
  std::vector<Scalar> scalars;
  for (const double value : values) scalars.push_back(Scalar::real(value));
  return Array::of(dtype, std::move(shape), scalars);
}

std::vector<double> values_of(const Array& array) {
  std::vector<double> values;
  for (int64_t i = 0; i < array.size(); ++i) values.push_back(array.at(i).as_real());
  return values;
}

Array map_f64(const Array& array, const std::function<double(double)>& function) {
  Array result(DType::f64, array.shape());
  for (int64_t i = 0; i < array.size(); ++i) result.set(i, Scalar::real(function(array.at(i).as_real())));
  return result;
}

testing::Matcher<const Array&> IsClose(Array expected, Tolerance tolerance) {
  return testing::MakeMatcher(new CloseMatcher(std::move(expected), tolerance));
}

void PrintTo(const Array& array, std::ostream* out) {
  std::vector<Scalar> first;
  for (int64_t i = 0; i < std::min(array.size(), max_printed); ++i) first.push_back(array.at(i));
  *out << fmt::format("{} {{{}{}}}", array.type(), joined(first), array.size() > max_printed ? ", ..." : "");
}

}  // namespace primfuse
