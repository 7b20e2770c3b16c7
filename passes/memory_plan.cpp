#include "passes/memory_plan.h"

#include <algorithm>
#include <map>

namespace primfuse {
namespace {

/// Moves the item at `index` to `kept`, once, and gives its place there.
template <typename T>
int keep(int index, std::vector<T>& all, std::vector<T>& kept, std::map<int, int>& places) {
  const auto [place, first_use] = places.try_emplace(index, kept.size());
  if (first_use) kept.push_back(std::move(all[index]));
  return place->second;
}

void drop_unused(Plan& plan) {
  std::vector<Buffer> buffers;
  std::map<int, int> buffer_places;
  for (Launch& launch : plan.launches) {
    for (int& buffer : launch.buffers) buffer = keep(buffer, plan.buffers, buffers, buffer_places);
  }
  std::vector<Array> constants;
  std::map<int, int> constant_places;
  for (Buffer& buffer : buffers) {
    if (buffer.home != Buffer::Home::constant) continue;
    buffer.index = keep(buffer.index, plan.constants, constants, constant_places);
  }
  plan.buffers = std::move(buffers);
  plan.constants = std::move(constants);
}

/// Prefers a slot of this very size, then one that is large enough. Among equals the last freed wins, as it
/// is the likeliest to be in cache.
int take_slot(std::vector<Dim>& slots, std::vector<int>& free, const Dim& bytes) {
  if (free.empty()) {
    slots.push_back(bytes);
    return static_cast<int>(slots.size()) - 1;
  }
  const auto misfit = [&](int slot) {
    return slots[slot] == bytes ? 0 : provably_at_most(bytes, slots[slot]) ? 1 : 2;
  };
  const int slot = *std::ranges::min_element(free.rbegin(), free.rend(), {}, misfit);
  std::erase(free, slot);
  slots[slot] = max(slots[slot], bytes);
  return slot;
}

}  // namespace

void plan_memory(Plan& plan) {
  drop_unused(plan);
  std::vector<size_t> last_use(plan.buffers.size());
  for (size_t time = 0; time < plan.launches.size(); ++time) {
    for (const int buffer : plan.launches[time].buffers) last_use[buffer] = time;
  }
  std::vector<bool> placed(plan.buffers.size());
  std::vector<int> free;
  for (size_t time = 0; time < plan.launches.size(); ++time) {
    std::vector<int> released;
    for (const int id : plan.launches[time].buffers) {
      Buffer& buffer = plan.buffers[id];
      if (buffer.home != Buffer::Home::workspace) continue;
      if (!placed[id]) buffer.index = take_slot(plan.slots, free, buffer.elements * byte_size(buffer.dtype));
      placed[id] = true;
      if (last_use[id] == time) released.push_back(buffer.index);
    }
    free = concatenated(free, released);
  }
}

}  // namespace primfuse
