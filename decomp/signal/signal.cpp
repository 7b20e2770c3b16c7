#include <bit>
#include <numbers>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/shapes.h"
#include "decomp/signal.h"
#include "ir/evaluate.h"
#include "ir/prim.h"

// The helpers of the Fourier transforms work on [..., samples, parts]. `sign` is that of the exponent, and
// none of them divides by the length.

namespace primfuse {
namespace {

/// Up to here, one dot with the whole matrix beats the extra passes over the data that factoring needs.
constexpr int64_t longest_direct = 256;
constexpr int64_t largest_radix = 128;

/// Folding would leave a large table to run time, as it never makes the weights grow. One that is too large
/// for the evaluator stays there.
Tensor precomputed(Tensor table) {
  const std::optional<Array> value = constant_values(table.shape()) ? constant_value(table) : std::nullopt;
  return value ? prim::constant(table.graph(), *value) : table;
}

Tensor swapped(Tensor x, int a, int b) {
  Ints order = axis_run(0, x.rank());
  std::swap(order[resolve_axis(a, x.rank())], order[resolve_axis(b, x.rank())]);
  return transpose(x, order);
}

Tensor with_extent(Tensor x, int axis, const Dim& extent) {
  Shape shape = x.shape();
  shape[resolve_axis(axis, x.rank())] = extent;
  return crop_or_pad(x, shape);
}

/// cos(2 pi steps / n + quarters * pi / 2). The angle is reduced in integers, and the zeros are exact.
Tensor cosine(Tensor steps, const Dim& n, const TensorLike& quarters, DType dtype) {
  Graph& graph = steps.graph();
  const Tensor half_turn = sin((n - arange(graph, 0, 2 * n + 1, 1, DType::f64)) * (std::numbers::pi / 2) / n);
  const Tensor phase = remainder(4 * steps + quarters * full(graph, {}, n, DType::i64), 4 * n);
  return precomputed(gather(cast(half_turn, dtype), minimum(phase, 4 * n - phase)));
}

/// exp(2 pi i steps / n), with a new axis for the parts.
Tensor roots_of_unity(Tensor steps, const Dim& n, DType dtype) {
  return cosine(unsqueeze(steps, {-1}), n, arange(steps.graph(), 0, -2, -1), dtype);
}

/// y is complex, and x may be real.
Tensor complex_product(Tensor x, Tensor y) {
  if (x.dim(-1) == 1) return x * y;
  const Tensors a = split_with_num(x, 2, -1), b = split_with_num(y, 2, -1);
  return concat({a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]}, -1);
}

/// A dot with the real matrix [samples, parts, bins, 2].
Tensor by_matrix(Tensor x, int sign, const Dim& bins) {
  const auto index = [&](const Dim& extent, int axis) {
    return along_axis(prim::iota(x.graph(), extent), axis, 4);
  };
  const Tensor steps = index(x.dim(-2), 0) * sign * index(bins, 2);
  const Tensor quarters = index(x.dim(-1), 1) - index(2, 3);
  return prim::dot(x, cosine(steps, x.dim(-2), quarters, x.dtype()), 0, 2);
}

Tensor spectrum(Tensor x, int sign, const Dim& bins);

/// Cooley and Tukey: sample j * rest + r goes to bin k + radix * s through a transform over j, a twiddle by
/// r * k, and a transform over r.
Tensor by_factors(Tensor x, int sign, int64_t radix) {
  Graph& graph = x.graph();
  const Tensor inner = by_matrix(swapped(split_axis(x, -2, radix), -3, -2), sign, radix);
  const Dim rest = inner.dim(-3);
  const Tensor steps = unsqueeze(prim::iota(graph, radix), {1}) * sign * prim::iota(graph, rest);
  const Tensor twiddled =
      complex_product(swapped(inner, -3, -2), roots_of_unity(steps, x.dim(-2), x.dtype()));
  const Tensor outer = rest.constant() ? spectrum(twiddled, sign, rest) : by_matrix(twiddled, sign, rest);
  return flatten(swapped(outer, -3, -2), -3, -2);
}

/// Bluestein: j * k = (j^2 + k^2 - (k - j)^2) / 2 makes the transform a convolution with a chirp, and that
/// may be padded to a length with factors.
Tensor by_chirp(Tensor x, int sign, const Dim& bins) {
  const Dim n = x.dim(-2);
  const Dim padded = n.constant() ? Dim(static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * *n.constant())))
                                  : ceil_div(2 * n, largest_radix) * largest_radix;
  const auto chirp = [&](Tensor j, int direction) {
    return roots_of_unity(j * j * direction, 2 * n, x.dtype());
  };
  const Tensor lag = prim::iota(x.graph(), padded);
  const Tensor filter = spectrum(chirp(minimum(lag, padded - lag), -sign), -1, padded) / padded;
  const Tensor modulated = with_extent(complex_product(x, chirp(prim::iota(x.graph(), n), sign)), -2, padded);
  const Tensor convolved = spectrum(complex_product(spectrum(modulated, -1, padded), filter), 1, bins);
  return complex_product(convolved, chirp(prim::iota(x.graph(), bins), sign));
}

/// The largest factor of n that suits a matrix and is not above its square root, or else 1.
int64_t radix_of(const Dim& n) {
  if (!n.constant()) return exact_quotient(n, largest_radix) ? largest_radix : 1;
  int64_t radix = largest_radix;
  while (*n.constant() % radix != 0 || radix * radix > *n.constant()) --radix;
  return radix;
}

/// The first `bins` bins.
Tensor spectrum(Tensor x, int sign, const Dim& bins) {
  if (provably_at_most(x.dim(-2), longest_direct)) return by_matrix(x, sign, bins);
  const int64_t radix = radix_of(x.dim(-2));
  if (radix == 1) return by_chirp(x, sign, bins);
  const Tensor whole = by_factors(x, sign, radix);
  Shape shape = whole.shape();
  shape[x.rank() - 2] = bins;
  return prim::slice(whole, Shape(x.rank()), Ints(x.rank(), 1), shape);
}

/// A bin whose mirror image is left out counts twice, as the two have the same real part.
Tensor real_signal(Tensor half, const Dim& length) {
  const Tensor bin = unsqueeze(arange(half.graph(), 0, floor_div(length, 2) + 1), {1});
  const Tensor own_mirror = logical_or(equal(bin, 0), equal(2 * bin, length));
  const Tensor kept = with_extent(half, -2, bin.dim(0));
  return with_extent(spectrum(with_extent(where(own_mirror, kept, 2 * kept), -2, length), 1, length), -1, 1);
}

}  // namespace

Tensor dft(Tensor x, std::optional<Dim> samples, int axis, bool inverse, bool one_sided) {
  axis = resolve_axis(axis, x.rank());
  if (x.rank() < 2 || (x.dim(-1) != 1 && x.dim(-1) != 2))
    fail("needs a last axis of 1 or 2 parts, got {}", x.type());
  if (axis == x.rank() - 1) fail("cannot transform the last axis of {}, which holds the parts", x.type());
  const Dim length = samples.value_or(inverse && one_sided ? 2 * (x.dim(axis) - 1) : x.dim(axis));
  x.graph().constraints().require_at_most(1, length, "the length must be positive, got {}", length);
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor rows = swapped(wide, axis, -2);
    if (inverse && one_sided) return swapped(real_signal(rows, length) / length, axis, -2);
    const Dim bins = one_sided ? floor_div(length, 2) + 1 : length;
    const Tensor y = spectrum(with_extent(rows, -2, length), inverse ? 1 : -1, bins);
    return swapped(inverse ? y / length : y, axis, -2);
  });
}

Tensor stft(Tensor signal, const Dim& length, int64_t step, std::optional<Tensor> window, bool one_sided) {
  if (signal.rank() != 3) fail("needs the axes [batch, samples, parts], got {}", signal.type());
  if (step < 1 || step > max_extent) fail("the step must be from 1 to {}, got {}", max_extent, step);
  Constraints& shapes = signal.graph().constraints();
  shapes.require_at_most(1, length, "the length must be positive, got {}", length);
  shapes.require_at_most(length, signal.dim(1), "a frame of {} does not fit in {}", length, signal.type());
  if (window)
    shapes.require_equal(window->dim(0), length, "frames of {} cannot take the window {}", length,
                         window->type());
  return in_f32(signal, [&](Tensor wide) {
    const Tensor frames = prim::window(wide, 1, floor_div(signal.dim(1) - length, step) + 1, length, step, 1);
    return dft(window ? frames * along_axis(widened(*window), 0, 2) : frames, length, 2, false, one_sided);
  });
}

Tensor mel_weights(const Dim& bands, const Dim& length, Tensor sample_rate, Tensor lowest_hertz,
                   Tensor highest_hertz) {
  Graph& graph = sample_rate.graph();
  graph.constraints().require_at_most(
      0, min(bands, length), "the sizes cannot be negative, got {} bands and a length of {}", bands, length);
  const auto number = [](Tensor x) { return cast(reshape(x, {}), DType::f64); };

  // Mels are a multiple of log(1 + hertz / knee), and the factor cancels.
  constexpr double knee = 700;
  const Tensor lowest = number(lowest_hertz);
  const Tensor step = log((knee + number(highest_hertz)) / (knee + lowest)) / (bands + 2);
  const auto corner = [&](int64_t first) {
    const Tensor hertz =
        lowest + (knee + lowest) * expm1(arange(graph, first, first + bands, 1, DType::f64) * step);
    return floor(hertz * (length + 1) / number(sample_rate));
  };
  const Tensor left = corner(0), peak = corner(1), right = corner(2);

  const Tensor bin = unsqueeze(arange(graph, 0, floor_div(length, 2) + 1, 1, DType::f64), {1});
  const Tensor foot = where(less_than(bin, peak), left, right);
  const Tensor under = logical_and(greater_than(bin, left), less_than(bin, right));
  return where(equal(bin, peak), 1, where(under, (bin - foot) / (peak - foot), 0));
}

Tensor cosine_window(Graph& graph, const Dim& size, const std::vector<double>& weights, bool periodic,
                     DType dtype) {
  graph.constraints().require_at_most(0, size, "the size cannot be negative, got {}", size);
  const Tensor angle =
      arange(graph, 0, size, 1, DType::f64) * (2 * std::numbers::pi) / (periodic ? size : size - 1);
  Tensor window = full_like(angle, weights.empty() ? 0 : weights[0]);
  for (size_t k = 1; k < weights.size(); ++k) window = window + weights[k] * cos(angle * k);
  return cast(window, dtype);
}

void add_signal_rules(Rules& rules) {
  rules.add("dft", dft, "x", "n", arg("axis") = -2, arg("inverse") = false, arg("onesided") = false);
  rules.add("stft", stft, "x", "n_fft", "hop_length", "window", arg("onesided") = true);
  rules.add("mel_weights", mel_weights, "n_mels", "n_fft", "sr", "f_min", "f_max");
  rules.add("cosine_window", cosine_window, "win_length", "weights", arg("periodic") = true,
            arg("dtype") = DType::f32);
}

}  // namespace primfuse
