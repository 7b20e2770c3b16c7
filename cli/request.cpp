#include "cli/request.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>

#include "ir/error.h"
#include "machine/target_machine.h"

namespace primfuse {
namespace {

using Words = std::vector<std::string>;

/// The options whose values have a syntax of their own.
struct RawOptions {
  Words dims, hints, ranks, constants, inputs, references, selected_outputs, rule_files, keep, only, cc_flags,
      states, carries;
  std::string model, output, depfile, benchmark_source, tuning, target, cc, runner;
  std::optional<std::string> rtol, atol, quantize;
  std::string scheduler = "auto";
  std::string weights = "embedded";
  std::string stage = "kernels";
};

template <typename Enum, size_t count>
Enum parse_choice(std::string_view flag, const std::string& text, const std::string_view (&names)[count]) {
  const auto found = std::ranges::find(names, text);
  if (found == std::end(names)) {
    throw UsageError(fmt::format("{} must be one of {}, but is {}", flag, joined(names), quoted_text(text)));
  }
  return static_cast<Enum>(found - names);
}

std::optional<int64_t> parse_size(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !Range().contains(value)) return std::nullopt;
  return value;
}

std::optional<Range> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  const auto low = parse_size(text.substr(0, dots));
  const auto high = dots == std::string_view::npos ? low : parse_size(text.substr(dots + 2));
  if (!low || !high || *low > *high) return std::nullopt;
  return Range{*low, *high};
}

std::optional<int> parse_rank(std::string_view text) {
  const auto rank = parse_size(text);
  return rank && *rank <= max_rank ? std::optional(static_cast<int>(*rank)) : std::nullopt;
}

std::optional<std::filesystem::path> parse_path(std::string_view text) {
  if (text.empty()) return std::nullopt;
  return text;
}

std::optional<std::string> parse_name(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

/// The package of an installation, or else the build folder.
std::filesystem::path cmake_folder() {
  const std::filesystem::path root =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  std::filesystem::path installed = root / "lib/cmake/primfuse";
  if (std::filesystem::exists(installed)) return installed;
  // A build with several configurations has a folder for each within bin.
  return root.filename() == "bin" ? root.parent_path() : root;
}

/// Reads NAME=VALUE words into `into`. A dim's name may hold `=`, and so may a path.
template <typename Map, typename Parse>
void parse_pairs(std::string_view flag, std::string_view form, const Words& words, Parse parse, Map& into) {
  constexpr bool values_are_paths = std::is_same_v<Map, Request::Files>;
  for (const std::string& word : words) {
    const size_t equals = values_are_paths ? word.find('=') : word.rfind('=');
    const auto value = equals == std::string::npos ? std::nullopt : parse(word.substr(equals + 1));
    if (!value) throw UsageError(fmt::format("{} needs {}, but got {}", flag, form, quoted_text(word)));
    if (!into.emplace(word.substr(0, equals), *value).second) {
      throw UsageError(fmt::format("{} gives {} twice", flag, quoted_if_needed(word.substr(0, equals))));
    }
  }
}

std::optional<double> parse_tolerance(std::string_view flag, const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), value);
  if (error != std::errc() || end != text->data() + text->size() || !std::isfinite(value) || value < 0) {
    throw UsageError(fmt::format("{} needs a number of 0 or more, but got {}", flag, quoted_text(*text)));
  }
  return value;
}

void interpret_run(const RawOptions& raw, Request& request) {
  parse_pairs("--expect", "NAME=FILE.npy", raw.references, parse_path, request.references);
  request.allowed_error = {parse_tolerance("--rtol", raw.rtol), parse_tolerance("--atol", raw.atol)};
  if (raw.output.empty() && raw.references.empty() && !request.rank_weights) {
    throw UsageError("run needs -o DIR to save the outputs, or --expect NAME=FILE.npy to check one");
  }
}

std::vector<Scheduler> parse_schedulers(const std::string& list, Target target) {
  using enum Scheduler;
  if (list == "all") return {automatic, is_gpu(target) ? anderson2021 : adams2019, mullapudi2016, li2018};
  std::vector<Scheduler> schedulers;
  for (const std::string& name : CLI::detail::split(list, ','))
    schedulers.push_back(parse_choice<Scheduler>("--schedule", name, scheduler_names));
  return schedulers;
}

void interpret(const RawOptions& raw, Request& request) {
  request.model = raw.model;
  request.output = raw.output;
  request.depfile = raw.depfile;
  request.benchmark_source = raw.benchmark_source;
  request.tuning = raw.tuning;
  parse_pairs("--input", "NAME=FILE.npy", raw.inputs, parse_path, request.inputs);
  request.stage = parse_choice<Stage>("--stage", raw.stage, stage_names);
  request.keep = {raw.keep.begin(), raw.keep.end()};
  request.only = {raw.only.begin(), raw.only.end()};
  request.rule_files = {raw.rule_files.begin(), raw.rule_files.end()};
  for (const std::filesystem::path& file : request.rule_files) {
    if (file.extension() == ".cpp" || file.extension() == ".cc")
      throw UsageError(
          fmt::format("--rules takes .pf; {} needs RULES in primfuse_add_library", file.string()));
  }
  parse_pairs("--dim", fmt::format("NAME=SIZE or NAME=LOW..HIGH within 0..{}", max_extent), raw.dims,
              parse_range, request.dims);
  parse_pairs("--rank", fmt::format("NAME=RANK within 0..{}", max_rank), raw.ranks, parse_rank,
              request.ranks);
  parse_pairs("--const", "NAME=FILE.npy", raw.constants, parse_path, request.constants);
  request.selected_outputs = raw.selected_outputs;
  for (const std::string& name : raw.selected_outputs) {
    if (std::ranges::count(raw.selected_outputs, name) == 1) continue;
    throw UsageError(fmt::format("--output gives {} twice", quoted_if_needed(name)));
  }
  if (request.action == Request::Action::run) interpret_run(raw, request);

  CompileOptions& options = request.options;
  parse_pairs("--hint", "NAME=SIZE", raw.hints, parse_size, options.hints);
  parse_pairs("--state", "INPUT=OUTPUT", raw.states, parse_name, options.states);
  parse_pairs("--carry", "INPUT=OUTPUT", raw.carries, parse_name, options.carries);
  if (!raw.carries.empty() && request.action == Request::Action::run)
    throw UsageError("run makes one call, so it takes no --carry; give it the past with --input");
  if (!raw.carries.empty() && !raw.benchmark_source.empty())
    throw UsageError("--benchmark-source takes no --carry; use `primfuse bench`");
  const bool external = parse_choice<bool>("--weights", raw.weights, {"embedded", "external"});
  options.replaceable_weights = external;
  // The commands that run a library need the same kernels, but no file.
  options.external_weights =
      external && (request.action == Request::Action::compile || request.action == Request::Action::show);
  if (raw.quantize)
    options.quantize.format = parse_choice<WeightFormat>("--quantize", *raw.quantize, weight_format_names);
  options.runner = command_of(raw.runner);
  const bool may_run_elsewhere = request.action == Request::Action::compile || !options.runner.empty();
  options.target = may_run_elsewhere ? portable_target : Target::host;
  if (!raw.target.empty()) options.target = parse_choice<Target>("--target", raw.target, target_names);
  if (request.action == Request::Action::bench) {
    request.schedulers = parse_schedulers(raw.scheduler, options.target);
  } else {
    options.scheduler = parse_choice<Scheduler>("--schedule", raw.scheduler, scheduler_names);
  }
  if (request.action == Request::Action::tune &&
      (options.scheduler != Scheduler::automatic || !raw.tuning.empty()))
    throw UsageError("tune tries every schedule, so it takes neither --schedule nor --tuning");
  options.cc = command_of(raw.cc);
  if (options.cc.empty()) options.cc = default_c_compiler(options.target);
  options.cc = concatenated(options.cc, raw.cc_flags);
}

/// An option that may be repeated, and takes one word each time.
CLI::Option* add_list(CLI::App& command, const std::string& flag, const std::string& form, Words& words,
                      const std::string& help) {
  return command.add_option(flag, words, help)->allow_extra_args(false)->option_text(form);
}

CLI::Option* add_text(CLI::App& command, const std::string& flag, const std::string& form, std::string& text,
                      const std::string& help) {
  return command.add_option(flag, text, help)->option_text(form);
}

void add_shared_options(CLI::App& command, RawOptions& raw, CompileOptions& options) {
  add_list(command, "--dim", "NAME=SIZE", raw.dims, "Pin a dim, or bound it with NAME=LOW..HIGH");
  add_list(command, "--rank", "NAME=RANK", raw.ranks,
           "The number of axes of an ONNX input that declares none");
  add_list(command, "--hint", "NAME=SIZE", raw.hints,
           "The size to measure at, and for Halide's autoschedulers to schedule for");
  add_text(command, "--tuning", "FILE", raw.tuning, "Use the schedules that `primfuse tune` found");
  add_list(command, "--const", "NAME=FILE.npy", raw.constants, "Make an input a constant");
  add_list(command, "--output", "NAME", raw.selected_outputs,
           "Keep this output, or this value of an ONNX graph (default: all outputs)");
  add_list(command, "--state", "INPUT=OUTPUT", raw.states,
           "Let the output share the input's buffer; * stands for any text");
  add_list(command, "--carry", "INPUT=OUTPUT", raw.carries,
           "Keep the output in pf_options.carry, as the next call's input; * stands for any text");
  add_text(command, "--weights", "WHERE", raw.weights,
           "embedded (the default), or external: in NAME.weights");
  CLI::Option* quantize =
      command.add_option("--quantize", raw.quantize, "Narrow the weights: " + joined(weight_format_names))
          ->option_text("FORMAT");
  add_list(command, "--keep-wide", "NAME", options.quantize.keep_wide,
           "Leave this weight, or that of this node, as it is; * stands for any text")
      ->needs(quantize);
  add_list(command, "--rules", "FILE.pf", raw.rule_files,
           "Add its funcs as rules, for the model's ops of their names");
  add_text(command, "--target", "TARGET", raw.target, joined(target_names));
  add_text(command, "--schedule", "SCHEDULE", raw.scheduler,
           joined(scheduler_names) + "; for bench also all, or several with commas");
  add_text(command, "--name", "NAME", options.name, "The prefix of the library's files and symbols");
  add_text(command, "--cc", "COMMAND", raw.cc, "The C compiler (default: $CC, then cc)");
  add_list(command, "--cc-flag", "FLAG", raw.cc_flags, "One more argument for it: --cc-flag=--sysroot=DIR");
}

constexpr const char* compile_examples = R"(Examples:
  primfuse compile encoder.onnx -o out --name encoder --dim batch=1 --dim seq=1..512
  primfuse compile encoder.onnx -o out --quantize int8 --keep-wide '*/layer.0/*'
  primfuse compile norm.pf -o out --target cuda)";

constexpr const char* run_examples = R"(Examples:
  primfuse run norm.pf --input x=x.npy --const scale=scale.npy -o results
  primfuse run norm.pf --input x=x.npy -o results --target aarch64 --runner qemu-aarch64
  primfuse run encoder.onnx --input ids=ids.npy --output hidden --expect hidden=torch.npy --atol 1e-4
  primfuse run encoder.onnx --input ids=ids.npy --quantize int8 --rank-weights)";

constexpr const char* show_examples = R"(Examples:
  primfuse show encoder.onnx --stage kernels --dim batch=1
  primfuse show norm.pf --stage primitives --keep softmax,gelu
  primfuse show norm.pf --stage kernels --dot | dot -Tsvg -o kernels.svg)";

constexpr const char* bench_examples = R"(Examples:
  primfuse bench encoder.onnx --dim batch=1 --hint seq=128
  primfuse bench norm.pf --hint rows=512 --schedule all --threads 1
  primfuse bench encoder.onnx --tuning encoder.tuning --json > times.json)";

constexpr const char* tune_examples = R"(Examples:
  primfuse tune encoder.onnx --dim batch=1 --hint seq=128 --budget 300 -o encoder.tuning
  primfuse compile encoder.onnx --dim batch=1 --tuning encoder.tuning -o out)";

constexpr const char* top_examples = R"(Examples:
  primfuse compile encoder.onnx -o out --dim batch=1
  primfuse run norm.pf --input x=x.npy -o results
  primfuse show norm.pf --stage kernels
  cmake -B build -Dprimfuse_DIR=$(primfuse --cmake-dir)

Exit status: 0 done; 1 the model or its data is at fault; 2 the command line is; 70 a bug in primfuse.)";

}  // namespace

std::optional<Request> parse_request(int argc, const char* const* argv, bool takes_model) {
  using Action = Request::Action;
  Request request;
  RawOptions raw;
  CLI::App app("Compiles a tensor program into a static library and a C header.", "primfuse");
  app.set_version_flag("--version", "primfuse " PRIMFUSE_VERSION);
  const auto print_folder = [] { throw CLI::CallForVersion(cmake_folder().string(), 0); };
  if (takes_model)
    app.add_flag_callback("--cmake-dir", print_folder, "Print the folder of the CMake package");
  app.require_subcommand(0, 1);
  app.footer(top_examples);

  const auto add_command = [&](Action action, const char* name, const char* help, const char* examples) {
    CLI::App* command = app.add_subcommand(name, help)->footer(examples);
    command->callback([&request, action] { request.action = action; });
    if (action == Action::ops) return command;
    if (takes_model) command->add_option("MODEL", raw.model, "A .pf, .onnx or Paddle .json file")->required();
    add_shared_options(*command, raw, request.options);
    CLI::Option* gradients = add_list(
        *command, "--grad", "NAME", request.gradients,
        "Add NAME.grad, the gradient of the first output for this input or weight; * stands for any text");
    command
        ->add_flag("--cotangent", request.takes_cotangent,
                   "Take that output's cotangent as one more input (default: ones)")
        ->needs(gradients);
    return command;
  };

  CLI::App* compile = add_command(Action::compile, "compile", "Write libNAME.a and NAME.h", compile_examples);
  add_text(*compile, "-o", "DIR", raw.output, "Where to write them")->required();
  add_text(*compile, "--depfile", "FILE", raw.depfile, "List the files that were read, for Make or Ninja");

  add_text(*compile, "--benchmark-source", "FILE", raw.benchmark_source,
           "Also write a Google Benchmark program for the library");

  CLI::App* run = add_command(Action::run, "run", "Compile, and run on .npy files", run_examples);
  add_list(*run, "--input", "NAME=FILE.npy", raw.inputs, "The value of an input");
  add_text(*run, "-o", "DIR", raw.output, "Where to write an .npy for each output");
  CLI::Option* expect =
      add_list(*run, "--expect", "NAME=FILE.npy", raw.references, "Compare an output with a reference");
  run->add_option("--rtol", raw.rtol, "The error allowed in proportion to the reference (default: by dtype)")
      ->option_text("NUMBER")
      ->needs(expect);
  run->add_option("--atol", raw.atol, "The error allowed besides (default: by dtype)")
      ->option_text("NUMBER")
      ->needs(expect);
  run->add_flag("--rank-weights", request.rank_weights, "List the error that narrowing each weight adds")
      ->needs("--quantize");

  CLI::App* show = add_command(Action::show, "show", "Print a stage of the compiler", show_examples);
  add_text(*show, "--stage", "STAGE", raw.stage, joined(stage_names) + " (default: kernels)");
  add_list(*show, "--keep", "OP,...", raw.keep, "Composites to leave whole in primitives")->delimiter(',');
  add_list(*show, "--only", "OP,...", raw.only, "Decompose no composites but these")->delimiter(',');
  add_text(*show, "-o", "DIR", raw.output, "Also save the text, with its large constants");
  show->add_flag("--dot", request.dot, "Draw input, primitives or kernels for Graphviz");
  show->add_flag("--halide-ir", request.halide_ir,
                 "Print the schedule as Halide's own code, with all its arithmetic");

  CLI::App* bench = add_command(Action::bench, "bench", "Time each kernel and the whole", bench_examples);
  bench->add_flag("--json", request.json, "In the form of Google Benchmark's");
  CLI::App* tune =
      add_command(Action::tune, "tune", "Search for faster schedules by measurement", tune_examples);
  add_text(*tune, "-o", "FILE", raw.output, "Where to write the winners")->required();
  tune->add_option("--budget", request.budget, "How long to search (default: 60)")
      ->option_text("SECONDS")
      ->check(CLI::Range(0.001, 1e6));
  for (CLI::App* command : {bench, tune}) {
    add_list(*command, "--input", "NAME=FILE.npy", raw.inputs, "The value of an input (default: random)");
    command->add_option("--threads", request.threads, "The most threads to use")
        ->option_text("COUNT")
        ->check(CLI::Range(1, 4095));
  }

  for (CLI::App* command : {run, bench, tune}) {
    add_text(*command, "--runner", "COMMAND", raw.runner,
             "Runs a program for the target, such as qemu-aarch64");
    command->add_option("--seed", request.options.seed, "For random ops (default: 0)")->option_text("NUMBER");
  }

  CLI::App* ops =
      add_command(Action::ops, "ops", "List the primitives, composite rules and importable ops", "");
  ops->add_flag("--markdown", request.markdown, "As a page of documentation");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    app.exit(help);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; --help lists the options", error.what()));
  }
  if (app.get_subcommands().empty())
    throw UsageError("a command is needed: compile, run, show, bench, tune or ops");
  interpret(raw, request);
  return request;
}

}  // namespace primfuse
