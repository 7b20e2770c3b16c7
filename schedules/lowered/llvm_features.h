#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "generators/halide_ir.h"

namespace primfuse {

struct LlvmIntrinsic {
  std::string name;
  Halide::Type result;
  std::vector<Halide::Type> operands;
};

/// Lets `body` call the intrinsic as a PureExtern of that name, on vectors of any length. LLVM gets the
/// features, such as "+avxvnni", for the whole module. Nothing may simplify the result.
ir::Stmt with_llvm_features(std::string_view features, const std::optional<LlvmIntrinsic>& intrinsic,
                            const ir::Stmt& body);

}  // namespace primfuse
