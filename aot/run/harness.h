#pragma once

#include <chrono>

#include "aot/compile.h"
#include "aot/workers/coprocess.h"
#include "machine/variants.h"

namespace primfuse {

/// A library for any target, linked into a program that holds one set of inputs. `options.runner` starts that
/// program, wherever it can run.
class Harness {
 public:
  /// Calls the model once. Throws Error with the library's message if that fails, and UsageError if the
  /// program does not run. `clock_pairs` is the length of NAME_clocks, for a library that has them.
  Harness(const Library& library, const CompileOptions& options, std::span<const Array> inputs,
          int threads = 0, size_t clock_pairs = 0);

  const std::vector<Array>& outputs() const { return outputs_; }
  /// What the machine chose.
  const Variant& variant() const { return *variant_; }
  int threads() const { return threads_; }

  /// The nanoseconds of each call that fits in about this time, and of at least three.
  Ints time_calls(std::chrono::nanoseconds duration);
  /// Likewise, each call's readings of NAME_clocks, one after another.
  Ints read_clocks(std::chrono::nanoseconds duration);

 private:
  void send_request(const Interface& interface, const Ints& dims, std::span<const Array> inputs, int threads,
                    uint64_t seed, size_t clock_pairs);
  void receive_results(const Interface& interface, Target target);
  Ints measure(std::chrono::nanoseconds duration, bool clocks);
  void write_word(int64_t word);
  void write_block(std::span<const std::byte> bytes);
  void read(std::span<std::byte> bytes);
  int64_t read_word();
  [[noreturn]] void give_up(std::string_view what);

  Command runner_;
  TemporaryFolder folder_;
  Coprocess program_;
  std::vector<Array> outputs_;
  const Variant* variant_ = nullptr;
  int threads_ = 0;
};

}  // namespace primfuse
