#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "ir/array.h"
#include "ir/error.h"

namespace primfuse {

/// A folder that is removed with its contents.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

Array array_of(DType dtype, Ints shape, const std::vector<double>& values);
inline Array f32(Ints shape, const std::vector<double>& values) {
  return array_of(DType::f32, std::move(shape), values);
}
inline Array i32(Ints shape, const std::vector<double>& values) {
  return array_of(DType::i32, std::move(shape), values);
}
inline Array bools(Ints shape, const std::vector<double>& values) {
  return array_of(DType::boolean, std::move(shape), values);
}
Array i64(Ints shape, const Ints& values);
inline Array ints(const Ints& values) { return i64({std::ssize(values)}, values); }
/// f32 with the elements 0, 1, 2, ...
Array counting(Ints shape);

/// Its type and elements, with reals rounded to five digits.
std::string rounded_text(const Array& array);

/// The message of the Error that `action` throws.
template <typename Action>
std::string error_of(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace primfuse
