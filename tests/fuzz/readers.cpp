// Gives bytes to the reader that FUZZ_READER names, and takes what it accepts as far as a plan. The only
// failures allowed are those that blame the input.

#include <cstdlib>

#include "aot/tuning.h"
#include "aot/workers/temporary_folder.h"
#include "decomp/decompose.h"
#include "frontends/files.h"
#include "frontends/load.h"
#include "frontends/npy.h"
#include "passes/plan/plan.h"

namespace primfuse {
namespace {

void plan(const std::filesystem::path& model) {
  const Program program = load_model(model);
  make_plan(decompose(program.graph, program.rules));
}

void read(std::string_view reader, std::string_view bytes) {
  static const TemporaryFolder folder;
  const std::filesystem::path file = folder / fmt::format("model.{}", reader);
  write_file(file, bytes);
  if (reader == "tuning") {
    const std::string text = to_text(parse_tuning(bytes, file));
    invariant(to_text(parse_tuning(text, file)) == text, "a tuning file reads back");
  } else if (reader == "npy") {
    read_npy(file);
  } else if (reader == "json" || reader == "pdiparams") {
    // FUZZ_PARTNER is the other of Paddle's two files.
    write_file(folder / (reader == "json" ? "model.pdiparams" : "model.json"),
               read_file(std::getenv("FUZZ_PARTNER")));
    plan(folder / "model.json");
  } else {
    plan(file);
  }
}

}  // namespace
}  // namespace primfuse

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    primfuse::read(std::getenv("FUZZ_READER"), {reinterpret_cast<const char*>(data), size});
  } catch (const primfuse::Error&) {
    return 0;
  } catch (const primfuse::UsageError&) {
    return 0;
  }
  return 0;
}
