#pragma once

#include <onnx.pb.h>

#include <filesystem>

namespace primfuse {

/// Throws Error, saying what the file seems to be, unless it is a whole model with a graph.
onnx::ModelProto read_model(const std::filesystem::path& path);

bool is_default_domain(const std::string& domain);

/// The opset of the default domain, or 0 for a model that uses none of it.
int default_opset(const onnx::ModelProto& model);
int default_opset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);
/// The same for any domain.
int opset_of(const onnx::ModelProto& model, const std::string& domain);

}  // namespace primfuse
