#include "decomp/elementwise/nonlinearities.h"

#include "decomp/elementwise/trigonometry.h"
#include "decomp/shapes/rearrange.h"
#include "frontends/onnx/importers.h"

namespace primfuse {
namespace {

Import unary(Tensor (*function)(Tensor)) {
  return [function](const OnnxNode& n) { return function(n.input(0)); };
}

Import with_alpha(Tensor (*function)(Tensor, double)) {
  return [function](const OnnxNode& n) { return function(n.input(0), n.real("alpha", 1)); };
}

/// Before opset 7, a vector holds a slope for each channel.
Tensor prelu_v1(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const Tensor slope = n.input(1);
  return prelu(x, slope.rank() == 1 && x.rank() > 1 ? along_axis(slope, 1, x.rank()) : slope);
}

Tensor prelu_v7(const OnnxNode& n) { return prelu(n.input(0), n.input(1)); }

Tensor selu_v6(const OnnxNode& n) {
  return selu(n.input(0), n.real("gamma", 1.05070102F), n.real("alpha", 1.67326319F));
}

Tensor shrink_v9(const OnnxNode& n) { return shrink(n.input(0), n.real("lambd", 0.5), n.real("bias", 0)); }

}  // namespace

void add_nonlinearity_importers(Importers& ops) {
  ops.add("PRelu", since(1), inputs(2), prelu_v1);
  ops.add("PRelu", since(7), inputs(2), prelu_v7);
  ops.add("Selu", since(6), inputs(1), selu_v6);
  ops.add("Celu", since(12), inputs(1), with_alpha(celu));
  ops.add("Mish", since(18), inputs(1), unary(mish));
  ops.add("Swish", since(24), inputs(1), with_alpha(swish));
  ops.add("ThresholdedRelu", since(10), inputs(1), with_alpha(thresholded_relu));
  ops.add("Shrink", since(9), inputs(1), shrink_v9);
  ops.add("Tan", since(7), inputs(1), unary(tan));
  ops.add("Asin", since(7), inputs(1), unary(asin));
  ops.add("Acos", since(7), inputs(1), unary(acos));
  ops.add("Atan", since(7), inputs(1), unary(atan));
  ops.add("Sinh", since(9), inputs(1), unary(sinh));
  ops.add("Cosh", since(9), inputs(1), unary(cosh));
  ops.add("Asinh", since(9), inputs(1), unary(asinh));
  ops.add("Acosh", since(9), inputs(1), unary(acosh));
  ops.add("Atanh", since(9), inputs(1), unary(atanh));
}

}  // namespace primfuse
