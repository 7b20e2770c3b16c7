#include "schedules/loop_text.h"

#include <regex>
#include <sstream>

#include "generators/primitives.h"

namespace primfuse {
namespace {

/// What the reader knows a Func by.
struct Known {
  std::string name;
  Axes axes;  ///< Of its last dimensions, outermost first.
  int rank = 0;
};

std::map<std::string, Known> known_funcs(const ComposedKernel& composed) {
  std::map<std::string, Known> known;
  const auto add = [&](const Halide::Func& func, const std::string& name, const Axes& axes) {
    if (func.defined()) known.try_emplace(func.name(), Known{name, axes, func.dimensions()});
  };
  add(composed.output.func, "the result", composed.output.axes);
  for (const auto& [id, value] : composed.steps) add(value.func, fmt::format("v{}", id), value.axes);
  for (const auto& [id, stages] : composed.reductions) {
    add(stages.partial, fmt::format("the partial results of v{}", id), composed.steps.at(id).axes);
    add(stages.total, fmt::format("the totals of v{}", id), composed.steps.at(id).axes);
    for (const Halide::Func& half : stages.tree) known[half.name()] = {};
  }
  if (composed.dot_columns) add(composed.dot_columns->func, "a panel of columns", composed.dot_columns->axes);
  if (composed.dot_rows) add(composed.dot_rows->func, "a copy of the rows", composed.dot_rows->axes);
  if (composed.sorting) {
    add(composed.sorting->first, "the keys", {});
    add(composed.sorting->second, "the sorted positions", {});
  }
  return known;
}

/// A constant, or else the most that the size can be, where that is plain to see.
std::string size_text(const Expr& size, const ir::Scope<ir::Interval>& bounds) {
  if (const auto value = ir::as_const_int(size)) return std::to_string(*value);
  constexpr int64_t largest_of_interest = 1U << 20U;
  const Expr most = ir::find_constant_bound(size, ir::Direction::Upper, bounds);
  const auto value = most.defined() ? ir::as_const_int(most) : std::nullopt;
  return value && *value < largest_of_interest ? fmt::format("up to {}", *value) : "?";
}

class LoopPrinter : public ir::IRVisitor {
 public:
  explicit LoopPrinter(const ComposedKernel* composed) {
    if (composed) known_ = known_funcs(*composed);
  }

  std::string text() && {
    flush_stores();
    return text_.substr(1);
  }

 private:
  using IRVisitor::visit;

  /// Of the Func whose loop or buffer this is.
  Known known_for(const std::string& name) const {
    const auto found = known_.find(name.substr(0, name.find('.')));
    return found != known_.end() ? found->second : Known{known_.empty() ? "the result" : "a staged value"};
  }

  void line(const std::string& words) {
    flush_stores();
    text_ += std::string(2 * depth_, ' ') + words + '\n';
  }

  void nested(const std::string& head, const ir::Stmt& body) {
    flush_stores();
    std::string before = std::exchange(text_, "\n");
    ++depth_;
    body.accept(this);
    flush_stores();
    --depth_;
    const std::string inside = std::exchange(text_, std::move(before)).substr(1);
    if (inside.empty()) return;
    // Loops in a row that read the same are the parts of one.
    const std::string indented = std::string(2 * depth_, ' ') + head;
    const std::string whole = indented + ":\n" + inside,
                      split = indented + ", with its edges apart:\n" + inside;
    if (text_.ends_with('\n' + whole)) text_.replace(text_.size() - whole.size(), whole.size(), split);
    if (!text_.ends_with('\n' + split)) text_ += whole;
  }

  void flush_stores() {
    const int count = std::exchange(stores_, 0);
    if (count == 0) return;
    const std::string each = lanes_ == 1 ? "element" : "vector";
    line(fmt::format("{}: {} {}{}{}", stored_, count, each, count == 1 ? "" : "s",
                     lanes_ == 1 ? "" : fmt::format(" of {}", lanes_)));
  }

  void visit(const ir::Store* store) override {
    const std::string name = known_for(store->name).name;
    if (name != stored_ || store->value.type().lanes() != lanes_) flush_stores();
    stored_ = name;
    lanes_ = store->value.type().lanes();
    stores_ += name.empty() ? 0 : 1;
  }

  void visit(const ir::Allocate* buffer) override {
    std::vector<std::string> extents;
    for (const Expr& extent : buffer->extents) extents.insert(extents.begin(), size_text(extent, bounds_));
    std::erase(extents, "1");
    const auto type = generators::dtype_of(buffer->type.element_of());
    if (const std::string name = known_for(buffer->name).name; !name.empty())
      line(fmt::format("keep {} in {}[{}]", name, type, joined(extents)));
    buffer->body.accept(this);
  }

  void visit(const ir::LetStmt* let) override {
    const bool is_size = let->value.type() == Halide::Int(32);
    const ir::ScopedBinding binding(is_size, bounds_, let->name,
                                    is_size ? ir::find_constant_bounds(let->value, bounds_) : ir::Interval());
    let->body.accept(this);
  }

  void visit(const ir::IfThenElse* branches) override {
    branches->then_case.accept(this);
    if (branches->else_case.defined()) nested("or, for a last part that is short", branches->else_case);
  }

  /// Halide names a loop by its Func, its stage, and the variables that it was split from.
  std::string subject_of(const std::string& loop) const {
    std::smatch found;
    const Known func = known_for(loop);
    if (loop.find(".task") != std::string::npos) return "each task";
    if (loop.find(".item") != std::string::npos) return "each tile of the task";
    if (std::regex_search(loop, found, std::regex(R"(\.(i[0-9]+)\b)"))) return found[1];
    if (!std::regex_search(loop, found, std::regex(R"(\.d([0-9]+)\b)")))
      return known_.empty() ? "its share" : "the terms";
    const auto position = static_cast<size_t>(func.rank - 1 - std::stoi(found[1]));
    return position < func.axes.size() ? fmt::format("i{}", func.axes[position]) : "each element";
  }

  void visit(const ir::For* loop) override {
    const std::string count = size_text(loop->extent, bounds_);
    const std::string how = loop->for_type == ir::ForType::Parallel
                                ? "on all threads, for " + subject_of(loop->name)
                            : loop->for_type == ir::ForType::GPUBlock ? "for each block"
                            : loop->is_unordered_parallel()           ? "for each thread"
                                                                      : "for " + subject_of(loop->name);
    nested(count == "?" ? how : fmt::format("{}, {} times", how, count), loop->body);
  }

  std::map<std::string, Known> known_;
  ir::Scope<ir::Interval> bounds_;
  std::string text_ = "\n";  ///< Each line has a break before it.
  std::string stored_;
  int stores_ = 0, lanes_ = 0;  ///< Of the stores in a row that are not printed yet.
  size_t depth_ = 1;
};

}  // namespace

std::string guard_text(const Expr& guard) {
  if (const auto* both = guard.as<ir::And>()) return guard_text(both->a) + " and " + guard_text(both->b);
  std::ostringstream text;
  text << guard;
  const std::string plain =
      std::regex_replace(text.str(), std::regex(R"(\(u?int(1|64)\)|int64\((\w+)\))"), "$2");
  return guard.as<ir::LT>() || guard.as<ir::LE>() || guard.as<ir::EQ>() ? plain.substr(1, plain.size() - 2)
                                                                        : plain;
}

std::string loop_text(const ir::Stmt& lowered, const ComposedKernel* composed) {
  LoopPrinter printer(composed);
  lowered.accept(&printer);
  return std::move(printer).text();
}

}  // namespace primfuse
