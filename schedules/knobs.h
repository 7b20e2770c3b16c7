#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "machine/tuning.h"
#include "passes/fusion/kernel.h"

namespace primfuse {

/// What `tune` may try for a knob, and a tuning file may say.
struct KnobInfo {
  std::string_view name;
  std::optional<int> Knobs::* member;
  std::array<int, 6> values;
  int value_count;
  bool for_maps, for_rows, for_dots, for_gpus;

  std::span<const int> permitted() const { return std::span(values).first(value_count); }
  bool applies_to(KernelKind kind) const {
    return kind == KernelKind::dot || kind == KernelKind::attention ? for_dots
           : kind == KernelKind::row                                ? for_rows
                                                                    : for_maps;
  }
};

// clang-format off
inline constexpr KnobInfo knob_table[] = {
    // name          member                 values                          count  maps   rows   dots   GPUs
    {"tile_rows",    &Knobs::tile_rows,     {4, 5, 6, 2, 3, 8},                6,  false, false, true,  true},
    {"interleave",   &Knobs::interleave,    {2, 4, 1},                         3,  true,  true,  false, true},
    {"task_work",    &Knobs::task_work,     {16384, 262144, 1048576, 4096},    4,  true,  true,  true,  false},
    {"block_kib",    &Knobs::block_kib,     {32, 128, 1024},                   3,  false, false, true,  false},
    {"tile_columns", &Knobs::tile_columns,  {16, 32, 64},                      3,  false, false, true,  false},
    {"prefetch",     &Knobs::prefetch,      {0, 1},                            2,  false, true,  true,  false},
    {"stream",       &Knobs::stream,        {1, 0},                            2,  true,  true,  false, false},
};
// clang-format on

}  // namespace primfuse
