#include "tests/targets/ptx/instructions.h"

#include <algorithm>
#include <unordered_set>

namespace ptx {
namespace {

const std::unordered_map<std::string_view, Space> spaces = {
    {"global", Space::global},      {"const", Space::constant}, {"shared", Space::shared},
    {"shared::cta", Space::shared}, {"local", Space::local},    {"param", Space::param}};

const std::unordered_map<std::string_view, int> roundings = {
    {"rn", FE_TONEAREST}, {"rz", FE_TOWARDZERO}, {"rm", FE_DOWNWARD}, {"rp", FE_UPWARD}};

/// They mean nothing where there is no cache and one instruction runs at a time.
const std::unordered_set<std::string_view> hints = {"uni",
                                                    "nc",
                                                    "volatile",
                                                    "relaxed",
                                                    "acquire",
                                                    "release",
                                                    "acq_rel",
                                                    "sc",
                                                    "cta",
                                                    "gl",
                                                    "gpu",
                                                    "sys",
                                                    "cs",
                                                    "lu",
                                                    "L1::no_allocate",
                                                    "L1::evict_first",
                                                    "L1::evict_last",
                                                    "L2::64B",
                                                    "L2::128B",
                                                    "L2::256B"};

void trap(const Instruction& /*instruction*/, Warp& /*warp*/, Mask active) {
  throw Violation(std::countr_zero(active), "a trap");
}

Table make_table() {
  Table table = {{"bra ", {.flow = Flow::branch}},
                 {"ret ", {.flow = Flow::branch}},
                 {"exit ", {.flow = Flow::exit}},
                 {"trap ", {.handler = trap, .flow = Flow::exit}},
                 {"membar ", {}},
                 {"fence ", {}},
                 {"griddepcontrol.wait ", {}},
                 {"griddepcontrol.launch_dependents ", {}}};
  for (const auto add : {add_integers, add_reals, add_memory, add_collectives}) add(table);
  return table;
}

}  // namespace

bool decode(std::string_view mnemonic, std::string_view shape, Instruction& instruction) {
  static const Table table = make_table();
  std::string key;
  for (size_t start = 0, end = 0; start < mnemonic.size(); start = end + 1) {
    end = std::min(mnemonic.find('.', start), mnemonic.size());
    const std::string_view word = mnemonic.substr(start, end - start);
    if (start == 0) {
      key = word;
    } else if (spaces.contains(word) && !key.starts_with("cp.")) {
      instruction.space = spaces.at(word);
    } else if (roundings.contains(word.substr(0, 2)) && (word.size() == 2 || word.substr(2) == "i")) {
      instruction.rounding = roundings.at(word.substr(0, 2));
      if (word.size() == 3) key += ".integral";
    } else if (word == "ftz") {
      instruction.flushes = true;
    } else if (!hints.contains(word)) {
      key.append(".").append(word);
    }
  }
  const auto found = table.find(key.append(" ").append(shape));
  if (found == table.end()) return false;
  instruction.handler = found->second.handler;
  instruction.variant = found->second.variant;
  instruction.flow = found->second.flow;
  return true;
}

}  // namespace ptx
