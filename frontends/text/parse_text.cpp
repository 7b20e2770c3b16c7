// From a file's funcs to a Program: resolves the ops that they call, then runs the last one.

#include <algorithm>
#include <map>
#include <set>

#include "frontends/text/builtins.h"
#include "frontends/text/funcs.h"
#include "frontends/text/parser.h"
#include "frontends/text/spelling.h"
#include "frontends/text/text.h"

namespace primfuse {
namespace {

using text::Func;

bool is_built_in(const std::string& name) {
  return text::builtin_ops().find(name) || text::dim_function(name) || name == to_text(Atom::Kind::formula);
}

bool is_op(const std::string& name, const Rules& rules) { return rules.find(name) || is_built_in(name); }

std::string hint_for(const std::string& name, const Rules& rules, std::span<const Func> later) {
  if (std::ranges::count(later, name, &Func::name) != 0) return "; a func can call only those before it";
  std::vector<std::string> known = {"load"};
  for (const Rule* rule : concatenated(rules.list(), text::builtin_ops().list())) known.push_back(rule->name);
  return text::suggestion(name, known);
}

/// A func may take the name of a standard op, but a name must mean one thing throughout a program.
void check_name_is_free(const Func& func, const Rules& rules) {
  const std::string name = quoted_if_needed(func.name);
  if (func.name == "load" || is_built_in(func.name)) {
    func.text->reject(func.place,
                      fmt::format("{} is part of the language, so a func cannot have that name", name));
  }
  const Rule* existing = rules.find(func.name);
  if (!existing) return;
  if (!existing->source.empty()) func.text->reject(func.place, fmt::format("two funcs are called {}", name));
  const auto calls_it = [&](const Rule* rule) { return std::ranges::count(rule->callees, func.name) != 0; };
  if (std::ranges::count(func.callees, func.name, &Func::Callee::name) != 0 ||
      std::ranges::any_of(rules.list(), calls_it)) {
    func.text->reject(func.place,
                      fmt::format("the func {0} would replace the op {0}, which is already in use", name));
  }
}

/// Adds the first `count` funcs to `rules`, and reports every unknown op at once.
void resolve_ops(const std::vector<Func>& funcs, size_t count, Rules& rules) {
  std::set<std::string> unknown;
  std::vector<std::string> reports;
  std::string excerpt;  // Of the last report, which it follows.
  for (auto func = funcs.begin(); func != funcs.end(); ++func) {
    for (const auto& [name, place] : func->callees) {
      if (is_op(name, rules) || !unknown.insert(name).second) continue;
      reports.push_back(fmt::format("{}: unknown op {}{}", func->text->location(place), name,
                                    hint_for(name, rules, {func, funcs.end()})));
      excerpt = func->text->excerpt(place);
    }
    if (func == funcs.begin() + count) break;
    check_name_is_free(*func, rules);
    rules.add(text::func_as_rule(*func));
  }
  if (!reports.empty()) throw Error(joined(reports, "\n")).showing(excerpt);
}

/// Funcs that each call the one before twice grow exponentially, and each level of calls takes stack.
void check_expansion(const std::vector<Func>& funcs) {
  constexpr int max_depth = 32;
  constexpr size_t max_inlined_calls = 1'000'000;
  struct Size {
    int depth = 0;
    size_t calls = 0;
  };
  std::map<std::string, Size> sizes;
  for (const Func& func : funcs) {
    Size size;
    for (const auto& [name, place] : func.callees) {
      const auto callee = sizes.find(name);
      if (callee == sizes.end()) continue;
      size = {std::max(size.depth, callee->second.depth + 1), size.calls + callee->second.calls};
      if (size.depth > max_depth)
        func.text->reject(place, fmt::format("calls of funcs may nest {} deep", max_depth));
      if (size.calls > max_inlined_calls) {
        func.text->reject(place,
                          fmt::format("the funcs called here expand to more than {} ops", max_inlined_calls));
      }
    }
    sizes[func.name] = {size.depth, size.calls + func.callees.size()};
  }
}

}  // namespace

std::vector<std::filesystem::path> add_text_rules(std::string_view source, const std::filesystem::path& file,
                                                  Rules& rules) {
  const text::Module module = text::parse_module(source, file);
  resolve_ops(module.funcs, module.funcs.size(), rules);
  check_expansion(module.funcs);
  return module.loaded;
}

Program parse_text(std::string_view source, const std::filesystem::path& file, const Bindings& bindings,
                   const Rules& rules) {
  const text::Module module = text::parse_module(source, file);
  Rules extended = rules;
  resolve_ops(module.funcs, module.funcs.size() - 1, extended);
  check_expansion(module.funcs);
  return {text::func_as_graph(module.funcs.back(), bindings, extended), extended, module.loaded};
}

}  // namespace primfuse
