#include <cstdio>
#include <utility>

#include "cli/commands/commands.h"
#include "frontends/onnx/onnx.h"
#include "frontends/paddle/paddle.h"

namespace primfuse {
namespace {

std::string plain_list() {
  std::string text = "Primitives:\n";
  for (const std::string_view name : primitive_names()) text += fmt::format("  prim.{}\n", name);

  text += "\nComposite rules:\n";
  for (const Rule* rule : standard_rules().list()) text += fmt::format("  {}\n", rule->signature());

  text +=
      fmt::format("\nONNX ops, with the opsets where each begins or changes, up to {}:\n", newest_onnx_opset);
  for (const auto& [name, opsets] : importable_onnx_ops())
    text += fmt::format("  {} {}\n", name, joined(opsets));

  text += "\nPaddle ops, each also in place:\n";
  for (const std::string& name : importable_paddle_ops()) text += fmt::format("  {}\n", name);
  return text;
}

std::string onnx_section() {
  const std::vector<ImportableOp> ops = importable_onnx_ops();
  std::string text = fmt::format(R"(
## ONNX ops

These {} ops import, up to opset {}. [ONNX](onnx.md) gives the limits of particular ones.

| Op | From opset | Read differently from |
|---|---|---|
)",
                                 ops.size(), newest_onnx_opset);
  for (const auto& [name, opsets] : ops) {
    text += fmt::format("| `{}` | {} | {} |\n", name, opsets.front(), joined(std::span(opsets).subspan(1)));
  }
  return text;
}

std::string refusals_section() {
  std::string text = "\n## Refused ONNX ops\n\n| Ops | Reason | What to do |\n|---|---|---|\n";
  for (const auto& [names, reason, remedy] : refused_onnx_ops()) {
    text += fmt::format("| `{}` | {} | {} |\n", joined(names, "`, `"), reason, remedy);
  }
  return text;
}

std::string paddle_section() {
  constexpr size_t width = 110;
  const std::vector<std::string> ops = importable_paddle_ops();
  std::string text = fmt::format(
      "\n## Paddle ops\n\nThese {} ops import, and so do their in-place forms. "
      "[Paddle](paddle.md) gives the limits of particular ones.\n\n```\n",
      ops.size());
  std::string line;
  for (const std::string& name : ops) {
    if (line.size() + name.size() >= width) text += std::exchange(line, "") + '\n';
    line += (line.empty() ? "" : " ") + name;
  }
  return text + line + "\n```\n";
}

std::string rules_section() {
  std::string text = "\n## Composite rules\n\nA [.pf file](pf-format.md) calls them by these names.\n\n```\n";
  for (const Rule* rule : standard_rules().list()) text += rule->signature() + "\n";
  return text + "```\n";
}

std::string primitives_section() {
  std::string text = "\n## Primitives\n\n```\n";
  for (const std::string_view name : primitive_names()) text += fmt::format("prim.{}\n", name);
  return text + "```\n";
}

std::string markdown_page() {
  return "# Ops\n\n`./dev docs` writes this page from the registries, with `primfuse ops --markdown`.\n" +
         onnx_section() + refusals_section() + paddle_section() + rules_section() + primitives_section();
}

}  // namespace

void list_ops(const Request& request) {
  std::fputs((request.markdown ? markdown_page() : plain_list()).c_str(), stdout);
}

}  // namespace primfuse
