// What prepares a model's features, and names its results.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx_ml/families.h"
#include "ir/found_dims.h"

namespace primfuse {
namespace {

Tensor scaler(const OnnxNode& n) {
  const Tensor x = as_dtype(n.input(0), n.input(0).dtype() == DType::f64 ? DType::f64 : DType::f32);
  const Tensor centered = call("subtract", x, reals_tensor(n, "offset", x.dtype()));
  return as_dtype(call("multiply", centered, reals_tensor(n, "scale", x.dtype())), DType::f32);
}

/// A row whose norm is 0 stays. MAX heeds the signs.
Tensor normalizer(const OnnxNode& n) {
  const Tensor x = as_dtype(n.input(0), DType::f32);
  const std::string kind = n.choice("norm", {"MAX", "L1", "L2"}, "MAX");
  const Tensor norm = kind == "MAX" ? call("max", x, -1, true)
                                    : call("p_norm", x, kind == "L1" ? 1 : 2, -1, arg("keepdim") = true);
  return call("divide", x, call("where", call("equal", norm, 0), 1, norm));
}

Tensor binarizer(const OnnxNode& n) {
  return as_dtype(call("greater_than", n.input(0), n.real("threshold", 0)), n.input(0).dtype());
}

Tensor imputer(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const double real = n.real("replaced_value_float", 0);
  const int64_t integer = n.integer("replaced_value_int64", 0);
  if (!n.has("imputed_value_floats"))
    return call("where", call("equal", x, integer),
                integers_tensor(n.graph(), n.integers("imputed_value_int64s"), x.dtype()), x);
  return call("where", std::isnan(real) ? call("isnan", x) : call("equal", x, real),
              reals_tensor(n, "imputed_value_floats", x.dtype()), x);
}

Tensor array_feature_extractor(const OnnxNode& n) {
  const Tensor x = n.input(0);
  return call("gather", x.rank() == 1 ? call("unsqueeze", x, 0) : x, call("flatten", n.input(1), 0, -1), -1);
}

/// Each input is cut or padded to its stated width.
Tensor feature_vectorizer(const OnnxNode& n) {
  const Ints widths = n.integers("inputdimensions");
  if (std::ssize(widths) != n.input_count()) fail("needs a width for each of its {} inputs", n.input_count());
  Tensors columns;
  for (const Tensor& x : n.inputs()) {
    const Tensor rows = feature_rows(n.with_inputs({x.rank() > 2 ? call("flatten", x, 1, -1) : x}));
    columns.push_back(call("crop_or_pad", rows, Shape{rows.dim(0), widths[columns.size()]}));
  }
  return call("concat", columns, 1);
}

Tensor one_hot_encoder(const OnnxNode& n) {
  const Tensor x = call("unsqueeze", as_dtype(n.input(0), DType::i64), -1);
  const Tensor matches = call("equal", x, integers_tensor(n.graph(), n.integers("cats_int64s")));
  if (!n.flag("zeros", true))
    require_truth(call("all", call("any", matches, -1)), "met a value that is no category");
  return as_dtype(matches, DType::f32);
}

/// The attribute `<prefix>_tensor`, `<prefix>_int64s` or `<prefix>_floats`.
Array typed_list(const OnnxNode& n, const std::string& prefix) {
  if (n.has(prefix + "_tensor")) return n.array(prefix + "_tensor");
  if (n.has(prefix + "_floats")) return vector_array(DType::f32, n.reals(prefix + "_floats"));
  return vector_array(DType::i64, n.integers(prefix + "_int64s"));
}

/// Where x would be among sorted keys: at the last that is not above it, or at 0.
Tensor binary_search(Tensor keys, Tensor x) {
  const int64_t count = *keys.dim(0).constant();
  Tensor position = call("zeros_like", x, DType::i32);
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count))); step > 0; step /= 2) {
    const Tensor next = call("minimum", call("add", position, step), count - 1);
    position = call("where", call("less_equal", call("gather", keys, next), x), next, position);
  }
  return position;
}

/// Of equal keys the last counts, and a NaN matches a NaN.
Tensor label_encoder(const OnnxNode& n) {
  const Array keys = typed_list(n, "keys"), values = typed_list(n, "values");
  if (keys.size() != values.size())
    fail("needs a value for each of its {} keys, got {}", keys.size(), values.size());
  const Scalar listed = is_real(values.dtype()) ? literal(n.real("default_float", -0.0))
                                                : literal(n.integer("default_int64", -1));
  for (const char* name : {"default_float", "default_int64", "default_string"}) n.ignore(name);
  const Tensor x = as_dtype(n.input(0), keys.dtype());
  Tensor fallback =
      call("full_like", x, n.has("default_tensor") ? n.array("default_tensor").reshaped({}).at(0) : listed,
           values.dtype());
  Ints order;
  for (int64_t i = 0; i < keys.size(); ++i) {
    if (std::isnan(keys.at(i).as_real())) {
      fallback = call("where", call("isnan", x), values.at(i), fallback);
    } else {
      order.push_back(i);
    }
  }
  if (order.empty()) return fallback;
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return is_real(keys.dtype()) ? keys.at(a).as_real() < keys.at(b).as_real()
                                 : keys.at(a).as_integer() < keys.at(b).as_integer();
  });
  const auto sorted = [&](const Array& list) {
    return call("gather", n.graph().add(Constant{list.reshaped({list.size()})}),
                integers_tensor(n.graph(), order));
  };
  const Tensor sorted_keys = sorted(keys), position = binary_search(sorted_keys, x);
  const Tensor is_key = call("equal", call("gather", sorted_keys, position), x);
  return call("where", is_key, call("gather", sorted(values), position), fallback);
}

/// A row of the tensor stands for a map from the classes to their scores.
Tensor zip_map(const OnnxNode& n) {
  n.ignore("classlabels_int64s");
  n.ignore("classlabels_strings");
  return feature_rows(n);
}

}  // namespace

void add_feature_importers(Importers& ops) {
  ops.add("ArrayFeatureExtractor", since(1), inputs(2), array_feature_extractor);
  ops.add("Binarizer", since(1), inputs(1), binarizer);
  ops.add("FeatureVectorizer", since(1), inputs(1, any_number), feature_vectorizer);
  ops.add("Imputer", since(1), inputs(1), imputer);
  ops.add("LabelEncoder", since(2), inputs(1), label_encoder);
  ops.add("Normalizer", since(1), inputs(1), normalizer);
  ops.add("OneHotEncoder", since(1), inputs(1), one_hot_encoder);
  ops.add("Scaler", since(1), inputs(1), scaler);
  ops.add("ZipMap", since(1), inputs(1), zip_map);
}

}  // namespace primfuse
