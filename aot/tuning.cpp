#include "aot/tuning.h"

#include <algorithm>
#include <charconv>
#include <iterator>
#include <set>
#include <sstream>

#include "aot/workers/cache.h"
#include "ir/error.h"
#include "schedules/kernel_traits.h"
#include "schedules/knobs.h"

namespace primfuse {
namespace {

constexpr std::string_view heading = "primfuse-tuning";
constexpr std::string_view version = "1";

int64_t parse_integer(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || std::abs(static_cast<double>(value)) > max_extent)
    fail("needs an integer of 32 bits, got {}", quoted_text(text));
  return value;
}

void parse_setting(const std::string& word, ScheduleChoice& choice) {
  const size_t equals = word.find('=');
  if (equals == std::string::npos) fail("needs NAME=VALUE, got {}", quoted_text(word));
  const std::string name = word.substr(0, equals);
  const std::string value = word.substr(equals + 1);
  if (name == "schedule") {
    const auto* found = std::ranges::find(scheduler_names, value);
    if (found == std::end(scheduler_names))
      fail("schedule must be one of {}, but is {}", joined(scheduler_names), quoted_text(value));
    choice.scheduler = static_cast<Scheduler>(found - std::begin(scheduler_names));
  } else if (name == "sizes") {
    std::istringstream items(value);
    for (std::string item; std::getline(items, item, ',');) choice.size_hints.push_back(parse_integer(item));
  } else {
    const auto* knob = std::ranges::find(knob_table, name, &KnobInfo::name);
    if (knob == std::end(knob_table)) fail("no setting is called {}", quoted_text(name));
    if (std::ranges::count(knob->permitted(), parse_integer(value)) == 0)
      fail("{} must be one of {}, but is {}", name,
           joined(std::set<int>(knob->permitted().begin(), knob->permitted().end())), value);
    choice.knobs.*knob->member = parse_integer(value);
  }
}

void check_heading(const std::vector<std::string>& words) {
  if (words.size() != 2 || words[0] != heading) fail("a tuning file starts with `{} {}`", heading, version);
  if (words[1] != version)
    fail("has the version {}, and this primfuse reads {}", quoted_text(words[1]), version);
}

void add_entry(const std::vector<std::string>& words, const std::string& remark, Tuning& tuning) {
  if (words.size() < 3) fail("needs a variant, a kernel and its settings");
  Tuning::Entry entry{{}, remark};
  for (const std::string& word : std::span(words).subspan(2)) parse_setting(word, entry.choice);
  if (!tuning.entries.emplace(std::pair(words[0], words[1]), std::move(entry)).second)
    fail("the kernel {} has an entry for {} already", words[1], words[0]);
}

std::string trimmed(const std::string& text) {
  constexpr const char* blanks = " \t\r";
  const size_t first = text.find_first_not_of(blanks);
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(blanks) + 1 - first);
}

/// The kernel as b5e66eb wrote it. There, the 1 of a softmax's `1 / sum` came after the sum, and not before
/// it.
Kernel in_first_order(Kernel kernel) {
  for (StepId one = 0; one + 2 < std::ssize(kernel.steps); ++one) {
    const StepId sum = one + 1;
    const Step& user = kernel.steps[sum + 1];
    if (!kernel.steps[one].is<step::Literal>() || !kernel.steps[sum].is<step::Reduce>() ||
        user.action != Step::Action(Elementwise{ScalarOp::divide}) || user.operands != std::vector{one, sum})
      continue;
    std::swap(kernel.steps[one], kernel.steps[sum]);
    const auto follow = [&](StepId& id) { id = id == one ? sum : id == sum ? one : id; };
    for (Step& step : kernel.steps) std::ranges::for_each(step.operands, follow);
    for (Store& store : kernel.stores) follow(store.step);
  }
  return kernel;
}

}  // namespace

std::string to_text(const ScheduleChoice& choice) {
  std::string text = fmt::format("schedule={}", choice.scheduler);
  for (const KnobInfo& knob : knob_table) {
    if (const auto value = choice.knobs.*knob.member) text += fmt::format(" {}={}", knob.name, *value);
  }
  return choice.size_hints.empty() ? text : fmt::format("{} sizes={}", text, joined(choice.size_hints, ","));
}

std::string kernel_id(const Kernel& kernel) { return fmt::format("{:.16}", digest(to_text(kernel))); }

std::array<TuningKey, 2> tuning_keys(const Kernel& kernel, const Variant& variant) {
  const std::string name(code_for(kernel, variant).name);
  return {{{name, kernel_id(kernel)}, {name, kernel_id(in_first_order(kernel))}}};
}

const ScheduleChoice* tuned_choice(const Tuning& tuning, const Kernel& kernel, const Variant& variant) {
  if (tuning.entries.empty()) return nullptr;
  for (const TuningKey& key : tuning_keys(kernel, variant)) {
    if (const auto found = tuning.entries.find(key); found != tuning.entries.end())
      return &found->second.choice;
  }
  return nullptr;
}

Tuning parse_tuning(std::string_view text, const std::string& file) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::istringstream lines{
      std::string(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0))};
  std::optional<Tuning> tuning;
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    const size_t hash = std::min(line.find('#'), line.size());
    std::istringstream content(line.substr(0, hash));
    const std::vector<std::string> words{std::istream_iterator<std::string>(content), {}};
    if (words.empty()) continue;
    try {
      if (tuning) {
        add_entry(words, trimmed(line.substr(std::min(hash + 1, line.size()))), *tuning);
      } else {
        check_heading(words);
        tuning.emplace();
      }
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}", file, number), error.what());
    }
  }
  if (!tuning)
    throw Error(file, fmt::format("is empty, but a tuning file starts with `{} {}`", heading, version));
  return *tuning;
}

std::string to_text(const Tuning& tuning) {
  std::string text = fmt::format("{} {}\n", heading, version);
  for (const auto& [key, entry] : tuning.entries) {
    std::string remark = entry.remark;
    std::ranges::replace_if(remark, [](unsigned char c) { return c < ' '; }, ' ');
    remark = trimmed(remark);
    text += fmt::format("{} {} {}{}\n", key.first, key.second, entry.choice,
                        remark.empty() ? "" : "  # " + remark);
  }
  return text;
}

}  // namespace primfuse
