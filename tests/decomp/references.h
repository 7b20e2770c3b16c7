#pragma once

#include <algorithm>
#include <functional>
#include <numeric>

#include "tests/decomp/rule_case.h"

/// The frames that the float64 references of rule cases are written in.
namespace primfuse::reference {

using Values = RuleCase::Values;
using Operands = const std::vector<Values>&;
using Line = std::vector<double>;

inline int64_t rows(Operands x) { return x[0].shape[0]; }
inline int64_t cols(Operands x) { return x[0].shape[1]; }
/// A vector repeats for every row.
inline double at(const Values& x, int64_t i, int64_t j) {
  return x.data[x.shape.size() == 1 ? j : i * x.shape[1] + j];
}
inline double total(const Line& line) {
  return static_cast<double>(std::accumulate(line.begin(), line.end(), 0.0L));
}
inline double average(const Line& line) { return total(line) / static_cast<double>(line.size()); }

inline Line mapped(Line line, const std::function<double(double)>& f) {
  std::ranges::transform(line, line.begin(), f);
  return line;
}

inline double variance(const Line& v) {
  return average(mapped(v, [mu = average(v)](double x) { return (x - mu) * (x - mu); }));
}

inline Line row(const Values& x, int64_t i) {
  return {x.data.begin() + i * x.shape[1], x.data.begin() + (i + 1) * x.shape[1]};
}

inline Line column(const Values& x, int64_t j) {
  Line line;
  for (int64_t i = 0; i < x.shape[0]; ++i) line.push_back(at(x, i, j));
  return line;
}

inline Values matrix(int64_t height, int64_t width, const std::function<double(int64_t, int64_t)>& element) {
  Values result{{height, width}, {}};
  for (int64_t i = 0; i < height * width; ++i) result.data.push_back(element(i / width, i % width));
  return result;
}

/// The columns first, first + step, ... of the first operand.
inline Values columns(Operands x, int64_t first, int64_t step, int64_t count) {
  return matrix(rows(x), count, [&](int64_t i, int64_t j) { return at(x[0], i, first + j * step); });
}

inline Values with_shape(Values values, Ints shape) { return {std::move(shape), std::move(values.data)}; }

inline RuleCase::Reference each(double (*f)(double)) {
  return [f](Operands x) { return Values{x[0].shape, mapped(x[0].data, f)}; };
}

inline RuleCase::Reference each(double (*f)(double, double)) {
  return [f](Operands x) {
    return matrix(rows(x), cols(x), [&](int64_t i, int64_t j) { return f(at(x[0], i, j), at(x[1], i, j)); });
  };
}

inline RuleCase::Reference each(double (*f)(double, double, double)) {
  return [f](Operands x) {
    return matrix(rows(x), cols(x),
                  [&](int64_t i, int64_t j) { return f(at(x[0], i, j), at(x[1], i, j), at(x[2], i, j)); });
  };
}

/// A 0-D tensor.
inline RuleCase::Reference scalar(double (*f)(Operands)) {
  return [f](Operands x) { return Values{{}, {f(x)}}; };
}

/// A vector with one element for each row.
inline RuleCase::Reference of_rows(double (*f)(const Line&)) {
  return [f](Operands x) {
    return with_shape(matrix(rows(x), 1, [&](int64_t i, int64_t) { return f(row(x[0], i)); }), {rows(x)});
  };
}

/// A [1, cols] matrix.
inline RuleCase::Reference of_columns(double (*f)(const Line&)) {
  return
      [f](Operands x) { return matrix(1, cols(x), [&](int64_t, int64_t j) { return f(column(x[0], j)); }); };
}

/// Replaces each row of the first operand. The others are vectors, and are passed whole.
inline RuleCase::Reference each_row(Line (*f)(const Line&, Operands)) {
  return [f](Operands x) {
    Values result{x[0].shape, {}};
    for (int64_t i = 0; i < rows(x); ++i)
      std::ranges::copy(f(row(x[0], i), x), std::back_inserter(result.data));
    return result;
  };
}

/// The first operand's elements, in the shape that `shape` makes of its rows and cols.
inline RuleCase::Reference reshaped(Ints (*shape)(int64_t, int64_t)) {
  return [shape](Operands x) { return with_shape(x[0], shape(rows(x), cols(x))); };
}

}  // namespace primfuse::reference
