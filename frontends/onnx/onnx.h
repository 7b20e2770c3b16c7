#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "frontends/program.h"

namespace primfuse {

/// The newest opset whose meanings the importers follow.
inline constexpr int newest_onnx_opset = 26;

/// Throws Error, led by the path and then the node, if the model is damaged or needs what primfuse lacks.
Program import_onnx(const std::filesystem::path& path, const Bindings& bindings = {});

struct ImportableOp {
  std::string name;
  std::vector<int> opsets;  ///< Ascending: the first that is supported, then each that changes the import.
};

/// In order of name.
std::vector<ImportableOp> importable_onnx_ops();

}  // namespace primfuse
