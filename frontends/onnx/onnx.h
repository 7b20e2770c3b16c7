#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/program.h"

namespace primfuse {

/// The newest opset whose meanings the importers follow.
inline constexpr int newest_onnx_opset = 29;

/// Throws Error, led by the path and then the node, if the model is damaged or needs what primfuse lacks.
/// The outputs may be any values of the graph; only what they need is imported.
Program import_onnx(const std::filesystem::path& path, const LoadOptions& options = {});

struct ImportableOp {
  std::string name;         ///< After its domain and a dot, unless that is the default one.
  std::vector<int> opsets;  ///< Ascending: the first that is supported, then each that changes the import.
};

/// In order of domain and name.
std::vector<ImportableOp> importable_onnx_ops();

/// Standard ops that lie outside what a library does.
struct RefusedOps {
  std::vector<std::string_view> names;
  std::string_view reason, remedy;
};

std::vector<RefusedOps> refused_onnx_ops();

}  // namespace primfuse
