#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "aot/options.h"
#include "cli/commands/comparison.h"

namespace primfuse {

enum class Stage { input, primitives, kernels, schedule, assembly, driver };

inline constexpr std::string_view stage_names[] = {"input",    "primitives", "kernels",
                                                   "schedule", "assembly",   "driver"};

constexpr std::string_view to_text(Stage stage) { return stage_names[static_cast<int>(stage)]; }

/// What the command line asks for. No file has been read yet.
struct Request {
  enum class Action { compile, run, show, bench, tune, ops };
  using Files = std::map<std::string, std::filesystem::path>;

  Action action;
  std::filesystem::path model;
  std::filesystem::path output;  ///< A folder, or empty; for tune, a file.
  std::map<std::string, Range> dims;
  std::map<std::string, int> ranks;
  Files constants;
  std::vector<std::string> selected_outputs;
  std::vector<std::string> gradients;  ///< Patterns of inputs and weights.
  bool takes_cotangent = false;
  std::vector<std::filesystem::path> rule_files;
  std::filesystem::path tuning;
  CompileOptions options;

  std::filesystem::path depfile, benchmark_source;  ///< For compile.
  bool markdown = false;                            ///< For ops.

  // For run.
  Files inputs, references;
  AllowedError allowed_error;
  bool rank_weights = false;

  // For bench and tune, which also take `inputs`.
  std::vector<Scheduler> schedulers;
  int threads = 0;
  bool json = false;
  double budget = 60;  ///< In seconds.

  // For show.
  Stage stage = Stage::kernels;
  bool halide_ir = false;
  std::set<std::string> keep, only;
  bool dot = false;
};

/// Empty if it has printed the help or the version. Throws UsageError.
std::optional<Request> parse_request(int argc, const char* const* argv, bool takes_model);

}  // namespace primfuse
