#include <algorithm>
#include <map>
#include <set>

#include "passes/plan/pipeline.h"

namespace primfuse {
namespace {

void add_uses(const Plan& plan, const statement::Block& block, Timeline& uses);

/// What a loop finds in memory has to last through all its iterations.
void add_loop_uses(const Plan& plan, const statement::Loop& loop, Timeline& uses) {
  std::vector<int>& own = uses.emplace_back(1, loop.index);
  for (const auto& value : loop.carried) own = concatenated(own, {value.initial, value.result, value.spare});
  for (const auto& slices : concatenated(loop.sliced, loop.stacked)) own.push_back(slices.whole);
  std::set<int> earlier;
  for (const std::vector<int>& moment : uses) earlier.insert(moment.begin(), moment.end());

  const size_t start = uses.size() - 1;
  add_uses(plan, loop.body, uses);
  std::set<int> held;
  for (const std::vector<int>& moment : std::span(uses).subspan(start))
    std::ranges::copy_if(moment, std::inserter(held, held.end()),
                         [&](int id) { return earlier.contains(id); });
  uses.emplace_back(held.begin(), held.end());
}

void add_uses(const Plan& plan, const statement::Block& block, Timeline& uses) {
  for (const statement::Any& next : block.statements) {
    std::visit(
        Overloaded{[&](const statement::Call& call) { uses.push_back(plan.launches[call.launch].buffers); },
                   [&](const statement::RunChain& run) {
                     std::vector<int>& all = uses.emplace_back();
                     for (const int launch : plan.chains[run.chain].launches)
                       all = concatenated(all, plan.launches[launch].buffers);
                   },
                   [&](const statement::Sort& sort) { uses.push_back({sort.keys, sort.positions}); },
                   [&](const statement::Copy& copy) { uses.push_back({copy.from, copy.to}); },
                   [&](const statement::Draw& draw) { uses.push_back({draw.key}); },
                   [&](const statement::Find& find) {
                     if (const auto* buffer = std::get_if<int>(&find.value)) uses.push_back({*buffer});
                   },
                   [&](const statement::Measure&) {},
                   [&](const statement::Reserve& reserve) { uses.push_back({reserve.buffer}); },
                   [&](const statement::Append& append) { uses.push_back({append.part, append.whole}); },
                   // The runtime reads the sources when the call ends, and no statement follows these.
                   [&](const Keep& keep) {
                     uses.push_back(keep.source ? std::vector{*keep.source} : std::vector<int>{});
                   },
                   [&](const statement::Loop& loop) { add_loop_uses(plan, loop, uses); },
                   [&](const statement::If& branches) {
                     uses.push_back({branches.condition});
                     add_uses(plan, branches.then, uses);
                     add_uses(plan, branches.otherwise, uses);
                   }},
        next.action);
  }
}

/// Such as the source of a packed copy.
void drop_unused_constants(Plan& plan, const std::map<int, size_t>& last_use) {
  std::vector<Array> kept;
  std::map<int, int> places;
  for (const auto& [id, time] : last_use) {
    Buffer& buffer = plan.buffers[id];
    if (buffer.home != Buffer::Home::constant) continue;
    const auto [place, first_use] = places.try_emplace(buffer.index, kept.size());
    if (first_use) kept.push_back(plan.constants[buffer.index]);
    buffer.index = place->second;
  }
  plan.constants = std::move(kept);
}

/// Prefers a slot of this very size, then one that is large enough. Among equals the last freed wins, as it
/// is the likeliest to be in cache.
int take_slot(std::vector<Slot>& slots, std::vector<int>& free, const Buffer& buffer) {
  const Dim bytes =
      (buffer.is_late ? buffer.most_elements.value_or(0) : buffer.elements) * byte_size(buffer.dtype);
  if (free.empty()) {
    free.push_back(static_cast<int>(slots.size()));
    slots.push_back({buffer.is_late ? 0 : bytes, bytes});
  }
  const auto misfit = [&](int slot) {
    return slots[slot].most_bytes == bytes ? 0 : provably_at_most(bytes, slots[slot].most_bytes) ? 1 : 2;
  };
  const int index = *std::ranges::min_element(free.rbegin(), free.rend(), {}, misfit);
  std::erase(free, index);
  Slot& slot = slots[index];
  slot.is_late = slot.is_late || buffer.is_late;
  if (!buffer.is_late) slot.bytes = max(slot.bytes, bytes);
  slot.most_bytes = slot.is_late ? max(slot.most_bytes, bytes) : slot.bytes;
  return index;
}

}  // namespace

Timeline timeline_of(const Plan& plan) {
  Timeline uses;
  add_uses(plan, plan.body, uses);
  return uses;
}

void plan_memory(Plan& plan) {
  const Timeline uses = timeline_of(plan);
  std::map<int, size_t> last_use;
  for (size_t time = 0; time < uses.size(); ++time) {
    for (const int buffer : uses[time]) last_use[buffer] = time;
  }
  drop_unused_constants(plan, last_use);

  std::vector<bool> placed(plan.buffers.size());
  std::vector<int> free;
  for (size_t time = 0; time < uses.size(); ++time) {
    std::vector<int> released;
    for (const int id : uses[time]) {
      Buffer& buffer = plan.buffers[id];
      if (buffer.home != Buffer::Home::workspace) continue;
      if (!placed[id]) buffer.index = take_slot(plan.slots, free, buffer);
      placed[id] = true;
      if (last_use[id] == time && std::ranges::count(released, buffer.index) == 0)
        released.push_back(buffer.index);
    }
    free = concatenated(free, released);
  }
  for (const Buffer& buffer : plan.buffers) {
    std::vector<int> none_free;
    if (buffer.home == Buffer::Home::output && buffer.is_late)
      plan.output_slots[buffer.index] = take_slot(plan.slots, none_free, buffer);
  }
}

}  // namespace primfuse
