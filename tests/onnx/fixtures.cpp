#include "tests/onnx/fixtures.h"

#include <cstdlib>

namespace primfuse {

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "primfuse-test-XXXXXX";
  invariant(mkdtemp(pattern.data()) != nullptr, "a temporary folder can be made");
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Array array_of(DType dtype, Ints shape, const std::vector<double>& values) {
  std::vector<Scalar> scalars;
  for (const double value : values) scalars.push_back(Scalar::real(value));
  return Array::of(dtype, std::move(shape), scalars);
}

Array i64(Ints shape, const Ints& values) {
  std::vector<Scalar> scalars;
  for (const int64_t value : values) scalars.push_back(Scalar::integer(value));
  return Array::of(DType::i64, std::move(shape), scalars);
}

Array counting(Ints shape) {
  Array array(DType::f32, std::move(shape));
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, Scalar::integer(i));
  return array;
}

std::string rounded_text(const Array& array) {
  std::string text = to_text(array.type());
  for (int64_t i = 0; i < array.size(); ++i) {
    const Scalar value = array.at(i);
    text += is_real(array.dtype()) ? fmt::format(" {:.5g}", value.as_real()) : fmt::format(" {}", value);
  }
  return text;
}

}  // namespace primfuse
