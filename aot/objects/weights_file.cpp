#include "aot/objects/weights_file.h"

#include <cstring>
#include <sstream>

#include "aot/objects/weights.h"
#include "aot/workers/cache.h"
#include "runtime/instance.h"

namespace primfuse {

std::string weights_layout(const Plan& plan) {
  // The origins have the names of files and nodes, which may change with the weights.
  Plan bare = plan;
  for (Launch& launch : bare.launches) {
    launch.origin = "";
    launch.failure = "";
    launch.refusals = {};
  }
  // Another version may pack the weights otherwise for a plan that reads the same.
  std::string text = PRIMFUSE_VERSION;
  std::istringstream lines(to_text(bare));
  for (std::string line; std::getline(lines, line);) {
    if (!line.substr(std::min(line.find_first_not_of(' '), line.size())).starts_with("require "))
      text += line + '\n';
  }
  for (const Array& constant : plan.constants) text += to_text(constant.type());
  return digest(text);
}

NamedFile weights_file(const std::string& library, const Plan& plan) {
  pf_v2_weights_header header{.version = PF_V2_WEIGHTS_VERSION};
  static_assert(sizeof header == PF_V2_ALIGNMENT);
  std::memcpy(header.magic, PF_V2_WEIGHTS_MAGIC, sizeof header.magic);
  weights_layout(plan).copy(header.layout, sizeof header.layout);
  const Ints offsets = weight_offsets(plan.constants);
  header.bytes = offsets.back();
  for (size_t i = 0; i < plan.constants.size(); ++i) {
    std::vector<uint64_t> padded((offsets[i + 1] - offsets[i]) / sizeof(uint64_t));
    std::ranges::copy(plan.constants[i].bytes(), std::as_writable_bytes(std::span(padded)).begin());
    header.checksum = pf_v2_checksum(header.checksum, padded.data(), padded.size());
  }
  return {library + ".weights", std::string(reinterpret_cast<const char*>(&header), sizeof header),
          weights_block(plan.constants)};
}

}  // namespace primfuse
