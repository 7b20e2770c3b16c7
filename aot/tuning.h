#pragma once

#include <array>

#include "machine/tuning.h"
#include "machine/variants.h"
#include "passes/fusion/kernel.h"

// Reads, writes and applies tuning files. docs/tuning.md has their format.

namespace primfuse {

/// `schedule=auto tile_rows=4`
std::string to_text(const ScheduleChoice& choice);

/// Equal kernels have one id, in any model.
std::string kernel_id(const Kernel& kernel);
/// The key under which an entry is written, and then the one that a file from the first release may have.
std::array<TuningKey, 2> tuning_keys(const Kernel& kernel, const Variant& variant);

/// Null if the tuning has no entry for it.
const ScheduleChoice* tuned_choice(const Tuning& tuning, const Kernel& kernel, const Variant& variant);

/// Throws Error, led by `file` and the line, if the text is no tuning file of a version that we read.
Tuning parse_tuning(std::string_view text, const std::string& file);
std::string to_text(const Tuning& tuning);

}  // namespace primfuse
