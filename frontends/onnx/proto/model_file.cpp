#include "frontends/onnx/proto/model_file.h"

#include <algorithm>
#include <limits>

#include "frontends/files.h"
#include "frontends/onnx/onnx.h"

namespace primfuse {

onnx::ModelProto read_model(const std::filesystem::path& path) {
  const InputFile file(path);
  if (file.size() == 0) fail("needs an ONNX model, but the file is empty");
  if (file.size() > std::numeric_limits<int>::max()) {
    fail("an ONNX file holds at most 2 GiB, got {} bytes; save the weights as external data", file.size());
  }
  const std::string bytes = file.read(0, file.size());
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes) || !model.has_graph()) {
    fail("needs an ONNX model, but its {} bytes are cut off, damaged, or in another format", bytes.size());
  }
  // The opsets follow the graph, so a file that is cut between the two still parses.
  if (model.opset_import().empty() && model.ir_version() >= onnx::IR_VERSION_2017_11_3) {
    fail("the model names no opset; the file may be cut off");
  }
  return model;
}

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

int default_opset(const onnx::ModelProto& model) {
  // The first two versions of the format had no list of opsets, and meant opset 1.
  return model.opset_import().empty() ? 1 : default_opset(model.opset_import());
}

int default_opset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  int64_t opset = 0;
  for (const onnx::OperatorSetIdProto& used : imports) {
    if (is_default_domain(used.domain())) opset = std::max(opset, used.version());
  }
  if (opset > newest_onnx_opset) {
    fail("needs opset {} or older, got {}; export the model with an older one", newest_onnx_opset, opset);
  }
  return static_cast<int>(opset);
}

int opset_of(const onnx::ModelProto& model, const std::string& domain) {
  if (is_default_domain(domain)) return default_opset(model);
  const auto used = std::ranges::find(model.opset_import(), domain, &onnx::OperatorSetIdProto::domain);
  return used == model.opset_import().end() ? 0 : static_cast<int>(used->version());
}

}  // namespace primfuse
