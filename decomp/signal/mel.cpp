#include "decomp/signal/mel.h"

#include "decomp/elementwise/elementwise.h"
#include "decomp/shapes/shapes.h"

namespace primfuse {

Tensor mel_weights(const MelBands& bands, const Dim& length, Tensor sample_rate) {
  Graph& graph = sample_rate.graph();
  graph.constraints().require_at_most(0, min(bands.count, length),
                                      "the sizes cannot be negative, got {} bands and a length of {}",
                                      bands.count, length);
  const auto number = [](Tensor x) { return cast(reshape(x, {}), DType::f64); };

  // Mels are a multiple of log(1 + hertz / knee), and the factor cancels.
  constexpr double knee = 700;
  const Tensor lowest = number(bands.lowest_hertz);
  const Tensor step = log((knee + number(bands.highest_hertz)) / (knee + lowest)) / (bands.count + 2);
  const auto corner = [&](int64_t first) {
    const Tensor hertz =
        lowest + (knee + lowest) * expm1(arange(graph, first, first + bands.count, 1, DType::f64) * step);
    return floor(hertz * (length + 1) / number(sample_rate));
  };
  const Tensor left = corner(0), peak = corner(1), right = corner(2);

  const Tensor bin = unsqueeze(arange(graph, 0, floor_div(length, 2) + 1, 1, DType::f64), {1});
  const Tensor foot = where(less_than(bin, peak), left, right);
  const Tensor under = logical_and(greater_than(bin, left), less_than(bin, right));
  return where(equal(bin, peak), 1, where(under, (bin - foot) / (peak - foot), 0));
}

}  // namespace primfuse
