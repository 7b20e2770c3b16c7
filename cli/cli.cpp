#include "cli/cli.h"

#include <csignal>
#include <cstdio>
#include <string_view>

#include "aot/driver/c_text.h"
#include "aot/tuning.h"
#include "cli/commands/commands.h"
#include "cli/gradients.h"
#include "cli/progress_bar.h"
#include "frontends/files.h"
#include "frontends/load.h"
#include "frontends/npy.h"
#include "frontends/text/text.h"

namespace primfuse {
namespace {

enum ExitStatus { done = 0, model_at_fault = 1, usage_at_fault = 2, internal_error = 70 };

Program built_program(void (*build_graph)(Graph&), const LoadOptions& options) {
  Program program{Graph("model", options.bindings), options.rules};
  build_graph(program.graph);
  program.graph.check_bindings_used();
  program.graph = with_outputs(std::move(program.graph), options.outputs);
  return program;
}

Program load_program(const Request& request, const Extensions& extensions) {
  LoadOptions options{{request.dims}, request.selected_outputs};
  for (const auto& [name, file] : request.constants) options.bindings.constants.emplace(name, read_npy(file));
  options.ranks = request.ranks;
  options.rank_of_given_input = [&](const std::string& input) -> std::optional<int> {
    auto file = request.inputs.find(input);
    if (file == request.inputs.end()) file = request.inputs.find(c_identifier(input));
    if (file == request.inputs.end()) return std::nullopt;
    return read_npy(file->second).type().rank();
  };
  if (extensions.add_rules) extensions.add_rules(options.rules);
  std::vector<std::filesystem::path> rule_sources = request.rule_files;
  for (const std::filesystem::path& file : request.rule_files)
    rule_sources = concatenated(rule_sources, add_text_rules(read_text_file(file), file, options.rules));

  Program program = extensions.build_graph ? built_program(extensions.build_graph, options)
                                           : load_model(request.model, options);
  program.dependencies = concatenated(program.dependencies, rule_sources);
  add_gradients(program, request);
  return program;
}

void perform(Request request, const Extensions& extensions) {
  request.options.warn = [](const std::string& text) { fmt::print(stderr, "primfuse: warning: {}\n", text); };
  ProgressBar bar;
  if (request.action != Request::Action::tune) {
    request.options.progress = [&](size_t done, size_t total) {
      if (done == total) return bar.clear();
      bar.draw(static_cast<double>(done) / total, fmt::format("{} of {} kernel objects", done, total));
    };
  }
  if (!request.tuning.empty())
    request.options.tuning = parse_tuning(read_text_file(request.tuning), request.tuning.string());
  switch (request.action) {
    case Request::Action::compile: return compile_model(load_program(request, extensions), request);
    case Request::Action::run:
      return run_model([&](const Request& asked) { return load_program(asked, extensions); }, request);
    case Request::Action::show: return show_model(load_program(request, extensions), request);
    case Request::Action::bench: return bench_model(load_program(request, extensions), request);
    case Request::Action::tune: return tune_model(load_program(request, extensions), request);
    case Request::Action::ops: return list_ops(request);
  }
}

ExitStatus report(ExitStatus status, std::string_view lead, const char* message) {
  std::fprintf(stderr, "%.*s%s\n", static_cast<int>(lead.size()), lead.data(), message);
  return status;
}

}  // namespace

int run_cli(int argc, const char* const* argv, const Extensions& extensions) {
  // A parent may have left it ignored, which discards the exit status of workers.
  std::signal(SIGCHLD, SIG_DFL);
  // A limit on the size of files then gives an error, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    if (const auto request = parse_request(argc, argv, !extensions.build_graph))
      perform(*request, extensions);
    if (std::fflush(stdout) != 0 || std::ferror(stdout)) fail("cannot write to standard output");
    return done;
  } catch (const Error& error) {
    // It starts with its own place, for editors to jump to.
    report(model_at_fault, "", error.what());
    std::fwrite(error.excerpt().data(), 1, error.excerpt().size(), stderr);
    return model_at_fault;
  } catch (const UsageError& error) {
    return report(usage_at_fault, "primfuse: ", error.what());
  } catch (const std::bad_alloc&) {
    return report(model_at_fault, "primfuse: ", "the model needs more memory than there is");
  } catch (const std::exception& error) {
    return report(internal_error, "primfuse: internal error, please report it: ", error.what());
  }
}

}  // namespace primfuse
