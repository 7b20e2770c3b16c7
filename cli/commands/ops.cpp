#include <cstdio>

#include "cli/commands/commands.h"
#include "frontends/onnx/onnx.h"
#include "frontends/paddle/paddle.h"

namespace primfuse {
namespace {

std::string rule_signatures(std::string_view indent) {
  std::string text;
  for (const Rule* rule : standard_rules().list()) {
    if (!rule->name.ends_with('_')) text += fmt::format("{}{}\n", indent, rule->signature());
  }
  return text;
}

std::string plain_list() {
  std::string text = "Primitives:\n";
  for (const std::string_view name : primitive_names()) text += fmt::format("  prim.{}\n", name);

  text += "\nComposite rules, each also with an in-place name such as sqrt_:\n" + rule_signatures("  ");

  text +=
      fmt::format("\nONNX ops, with the opsets where each begins or changes, up to {}:\n", newest_onnx_opset);
  for (const auto& [name, opsets] : importable_onnx_ops())
    text += fmt::format("  {} {}\n", name, joined(opsets));

  return text +
         fmt::format("\nPaddle ops import as the rules of their names. These need none:\n  if, while, {}\n",
                     joined(passing_paddle_ops));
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
  return fmt::format(R"(
## Paddle ops

An op imports as a call of the [rule](#composite-rules) of its name, and so does its in-place form.
[Paddle](paddle.md) gives the limits of particular ones. These ops import too, and need no rule:
`if`, `while`, `{}`.
)",
                     joined(passing_paddle_ops, "`, `"));
}

std::string rules_section() {
  return fmt::format(R"(
## Composite rules

A [.pf file](pf-format.md) calls them by these names. Each also has an in-place name, such as `sqrt_`.
[Paddle's rules](paddle-rules.md) says what they mean.

```
{}```
)",
                     rule_signatures(""));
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
