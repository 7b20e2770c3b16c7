#pragma once

#include <filesystem>
#include <vector>

#include "ir/array.h"

namespace onnx {
class TensorProto;
}

namespace primfuse {

/// The dtype of a TensorProto.DataType. Throws Error, naming the type, if there is none.
DType dtype_of_onnx(int64_t data_type);

/// Decodes the tensors of one model, however they are stored.
class TensorReader {
 public:
  explicit TensorReader(std::filesystem::path model) : model_(std::move(model)) {}

  /// Throws Error, before allocating, if the data does not match the shape. A narrow type is unpacked.
  Array read(const onnx::TensorProto& tensor);
  /// The files beside the model that tensors have come from.
  const std::vector<std::filesystem::path>& external_files() const { return external_files_; }

 private:
  Array read_as(const onnx::TensorProto& tensor, const TensorType& type);
  Array read_external(const onnx::TensorProto& tensor, const TensorType& type);
  std::filesystem::path locate(const std::string& location) const;

  std::filesystem::path model_;
  std::vector<std::filesystem::path> external_files_;
};

}  // namespace primfuse
