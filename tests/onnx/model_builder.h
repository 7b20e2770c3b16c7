#pragma once

#include <onnx.pb.h>

#include <string>
#include <variant>
#include <vector>

#include "frontends/onnx/onnx.h"
#include "tests/onnx/fixtures.h"

namespace primfuse {

using Names = std::vector<std::string>;

struct Attribute {
  std::string name;
  std::variant<int64_t, float, std::string, Ints, std::vector<float>, Array> value;
};
using Attributes = std::vector<Attribute>;

/// Builds an ONNX file in a scratch folder, and imports it.
class ModelBuilder {
 public:
  explicit ModelBuilder(int opset = 18);

  /// A symbol becomes a named dim, and a symbol without a name an unnamed one.
  ModelBuilder& input(const std::string& name, const TensorType& type);
  ModelBuilder& initializer(const std::string& name, const Array& value);
  /// The node is named after its first output. An op of another domain is written `com.microsoft.QGemm`.
  ModelBuilder& node(const std::string& op, const Names& inputs, const Names& outputs,
                     const Attributes& attributes = {});
  ModelBuilder& output(const std::string& name);

  /// For what the functions above cannot say.
  onnx::GraphProto& graph() { return *model_.mutable_graph(); }
  std::string bytes() const { return model_.SerializeAsString(); }
  std::filesystem::path path(const std::string& name = "model.onnx") const { return folder_ / name; }

  Program import(const Bindings& bindings = {}) const;
  /// The outputs, evaluated at compile time. Every input must be bound to a constant.
  std::vector<Array> evaluate(const Bindings& bindings = {}) const;
  /// The message of the Error that importing throws.
  std::string error() const;

 private:
  ScratchFolder folder_;
  onnx::ModelProto model_;
};

}  // namespace primfuse
