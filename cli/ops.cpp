#include <cstdio>

#include "cli/commands.h"
#include "frontends/onnx/onnx.h"

namespace primfuse {

void list_ops() {
  std::string text = "Primitives:\n";
  for (const std::string_view name : primitive_names()) text += fmt::format("  prim.{}\n", name);

  text += "\nComposite rules:\n";
  for (const Rule* rule : standard_rules().list()) text += fmt::format("  {}\n", rule->signature());

  text +=
      fmt::format("\nONNX ops, with the opsets where each begins or changes, up to {}:\n", newest_onnx_opset);
  for (const auto& [name, opsets] : importable_onnx_ops())
    text += fmt::format("  {} {}\n", name, joined(opsets));
  std::fputs(text.c_str(), stdout);
}

}  // namespace primfuse
