#include "cli/commands/occupancy.h"

#include <algorithm>

#include "aot/workers/process.h"
#include "aot/workers/temporary_folder.h"
#include "frontends/files.h"
#include "ir/error.h"

namespace primfuse {
namespace {

// One multiprocessor of compute capability 9.0, from NVIDIA's programming guide.
constexpr const char* architecture = "sm_90";
constexpr int warp_size = 32, most_warps = 64, most_blocks = 32;
constexpr int quarters = 4, registers_in_quarter = 16384, register_unit = 8;
constexpr int shared_bytes = 228 * 1024, reserved_in_block = 1024;

int rounded_up(int count, int unit) { return (count + unit - 1) / unit * unit; }

/// The number that follows the first `label` after `start`.
int number_after(const std::string& text, const std::string& start, std::string_view label) {
  return std::stoi(text.substr(text.find(label, text.find(start)) + label.size(), 16));
}

}  // namespace

std::string occupancy_text(const std::string& ptx) {
  const TemporaryFolder folder;
  write_file(folder / "module.ptx", ptx);
  const Outcome report = run_command({"ptxas", "--verbose", "--gpu-name", architecture, "-o",
                                      folder / "module.cubin", folder / "module.ptx"});
  std::string text;
  for (int entry = 0; ptx.find(fmt::format(".entry entry{}(", entry)) != std::string::npos; ++entry) {
    const std::string head = fmt::format(".entry entry{}(", entry);
    const int threads = number_after(ptx, head, ".maxntid "), bytes = number_after(ptx, head, "// with ");
    text += fmt::format("// entry{}: {} threads and {} bytes of shared memory in a block; ", entry, threads,
                        bytes);
    if (!report.ok()) {
      text += "its registers and occupancy need ptxas\n";
      continue;
    }
    const int registers = number_after(report.output, fmt::format("'entry{}'", entry), "Used ");
    const int warps = rounded_up(threads, warp_size) / warp_size;
    const int room = registers_in_quarter / (rounded_up(registers, register_unit) * warp_size) * quarters;
    const int blocks = std::min(
        {most_blocks, std::min(most_warps, room) / warps, shared_bytes / (bytes + reserved_in_block)});
    text += fmt::format("on {}, {} registers and {}% occupancy\n", architecture, registers,
                        100 * blocks * warps / most_warps);
  }
  return report.ok()
             ? text
             : text + fmt::format("// ptxas: {}\n", report.output.substr(0, report.output.find('\n')));
}

}  // namespace primfuse
