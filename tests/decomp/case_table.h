#pragma once

#include <cmath>
#include <limits>

#include "decomp/rules.h"
#include "tests/decomp/references.h"

/// The table of rule cases, with a file for each family: a new rule adds a row.
namespace primfuse::table {

using namespace reference;
using enum DType;
using In = const Tensors&;
using Cases = std::vector<RuleCase>;

inline constexpr double inf = std::numeric_limits<double>::infinity();

inline const std::vector<DType> reals = {f16, bf16, f32, f64};
inline const std::vector<DType> integers = {i8, i16, i32, i64, u8, u16, u32, u64};
inline const std::vector<DType> signed_numbers = concatenated(reals, {i8, i16, i32, i64});
inline const std::vector<DType> wide_numbers = concatenated(reals, {i32, i64, u32});
inline const std::vector<DType> numbers = concatenated(reals, integers);
inline const std::vector<DType> bits = concatenated(integers, {boolean});
inline const std::vector<DType> all_dtypes = concatenated(reals, bits);

inline constexpr RuleCase::Input small{-9, 9};
inline constexpr RuleCase::Input small_vector{-9, 9, true};
inline constexpr RuleCase::Input positive{0.01, 100};
inline constexpr RuleCase::Input near_one{0.5, 2};

/// Calls the rule on the inputs, and then the attributes, and gives one of its results.
template <typename... Attributes>
RuleCase::Build result_of(int slot, const char* rule, const Attributes&... attributes) {
  return [=](In x) {
    std::vector<Arg> arguments;
    for (const Tensor& operand : x) arguments.push_back({"", operand});
    (arguments.push_back(glue::as_argument(attributes)), ...);
    return standard_rules().call(x[0].graph(), rule, arguments).at(slot).value();
  };
}

template <typename... Attributes>
RuleCase::Build op(const char* rule, const Attributes&... attributes) {
  return result_of(0, rule, attributes...);
}

inline RuleCase unary(const char* rule, const std::vector<DType>& dtypes, RuleCase::Input input,
                      double (*f)(double), RuleCase::Tolerance tolerance = {}) {
  return {rule, dtypes, {input}, op(rule), each(f), tolerance};
}

/// The second operand is broadcast.
inline RuleCase binary(const char* rule, const std::vector<DType>& dtypes, double (*f)(double, double),
                       RuleCase::Input right = small_vector, RuleCase::Tolerance tolerance = {}) {
  return {rule, dtypes, {small, right}, op(rule), each(f), tolerance};
}

/// Compiling takes most of the tests' time. For rules whose primitives other rows compile in every dtype,
/// this leaves one dtype to each row, taking them in turn.
Cases compiled_in_one_dtype(Cases cases);

Cases elementwise_cases();
Cases activation_cases();
Cases row_cases();
Cases shape_cases();
Cases norm_cases();
Cases loss_cases();
Cases product_cases();
Cases lookup_cases();
Cases packing_cases();

}  // namespace primfuse::table
