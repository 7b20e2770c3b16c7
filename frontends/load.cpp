#include "frontends/load.h"

#include <algorithm>
#include <cctype>

#include "frontends/files.h"
#include "frontends/onnx/onnx.h"
#include "frontends/text/text.h"

namespace primfuse {
namespace {

Program read_program(const std::filesystem::path& path, const Bindings& bindings) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  if (extension == ".pf") return parse_text(read_file(path), path, bindings);
  if (extension == ".onnx") return import_onnx(path, bindings);
  throw Error(path.string(), fmt::format("a model's name needs to end in .pf or .onnx, got {}",
                                         extension.empty() ? "no extension" : path.extension().string()));
}

}  // namespace

Program load_model(const std::filesystem::path& path, const Bindings& bindings) {
  Program program = read_program(path, bindings);
  program.graph.check_bindings_used();
  return program;
}

}  // namespace primfuse
