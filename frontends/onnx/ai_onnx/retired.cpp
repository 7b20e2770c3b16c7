// Experimental ops that ONNX has dropped, and that old models still have.

#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx/families.h"

namespace primfuse {
namespace {

Tensor affine_v1(const OnnxNode& n) {
  return call("scale", n.input(0), n.real("alpha", 1), n.real("beta", 0));
}
Tensor scale_v1(const OnnxNode& n) { return call("scale", n.input(0), n.real("scale", 1)); }
Tensor scaled_tanh_v1(const OnnxNode& n) {
  return call("stanh", n.input(0), n.real("beta"), n.real("alpha"));
}

Tensor parametric_softplus_v1(const OnnxNode& n) {
  const Tensor x = call("multiply", as_wide(n.input(0)), n.real("beta"));
  return as_dtype(call("multiply", call("softplus", x, 1, std::nullopt), n.real("alpha")),
                  n.input(0).dtype());
}

Tensor image_scaler_v1(const OnnxNode& n) {
  const Tensor x = require_rank(n.input(0), 4, "the image");
  const Tensor scaled = call("multiply", x, n.real("scale", 1));
  if (!n.has("bias")) return scaled;
  const Tensor bias = n.graph().add(Constant{vector_array(x.dtype(), n.reals("bias"))});
  return call("add", scaled, as_shape(require_shape(bias, {x.dim(1)}, "the bias"), {x.dim(1), 1, 1}));
}

/// The border is left, top, right and bottom. `scale` is the height and the width that stay.
Tensor crop_v1(const OnnxNode& n) {
  const Tensor x = require_rank(n.input(0), 4, "the image");
  const Ints border = n.integers("border");
  const std::optional<Ints> size = n.optional_integers("scale");
  if (border.size() != 4 || (size && size->size() != 2))
    fail("needs a border of 4 numbers, and a scale of 2");
  const Shape starts = {border[1], border[0]};
  Shape ends;
  for (const int i : {0, 1}) {
    ends.push_back(size ? starts[i] + (*size)[i] : x.dim(2 + i) - border[3 - i]);
    n.graph().constraints().require_at_most(max(max(-starts[i], starts[i] - ends[i]), ends[i] - x.dim(2 + i)),
                                            0, "the crop does not lie within {}", x.type());
  }
  return call("slice", x, Ints{2, 3}, starts, ends);
}

}  // namespace

void add_retired_importers(Importers& ops) {
  ops.add("Affine", since(1), inputs(1), affine_v1);
  ops.add("Crop", since(1), inputs(1), crop_v1);
  ops.add("DynamicSlice", since(1), inputs(3, 4), like_standard_op("Slice", 10));
  ops.add("ImageScaler", since(1), inputs(1), image_scaler_v1);
  ops.add("ParametricSoftplus", since(1), inputs(1), parametric_softplus_v1);
  ops.add("Scale", since(1), inputs(1), scale_v1);
  ops.add("ScaledTanh", since(1), inputs(1), scaled_tanh_v1);
}

}  // namespace primfuse
