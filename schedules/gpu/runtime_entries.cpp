#include "schedules/gpu/runtime_entries.h"

#include "schedules/gpu/tiling.h"

namespace primfuse::gpu {
namespace {

using Halide::cast;

/// Collects an entry's arguments in the order that they are named.
class EntryWriter {
 public:
  explicit EntryWriter(const Halide::Target& target) : thread(target) {}

  Memory buffer(const std::string& name, Halide::Type type) {
    arguments_.push_back(buffer_argument(name, type));
    return {name, type};
  }
  Expr size(const std::string& name) {
    arguments_.push_back(size_argument(name));
    return as_index(Halide::Internal::Variable::make(Halide::Int(32), name));
  }
  RuntimeEntry finish() && { return {arguments_, std::move(thread).finish(1)}; }

  Thread thread;

 private:
  std::vector<Halide::Internal::DeviceArgument> arguments_;
};

RuntimeEntry report_failure(const Halide::Target& target) {
  EntryWriter entry(target);
  const Memory flag = entry.buffer("flag", Halide::UInt(8));
  const Memory status = entry.buffer("status", Halide::UInt(32));
  const Expr failure = entry.size("failure");
  Thread& thread = entry.thread;
  thread.when(thread.load(flag) != 0 && Thread::index() == 0, [&] { thread.store(status, 0, failure); });
  return std::move(entry).finish();
}

/// One pass of a merge sort of positions. Each finds its place by a binary search of the neighbouring run.
RuntimeEntry merge_runs(const Halide::Target& target, int key_bits) {
  EntryWriter entry(target);
  const Memory keys = entry.buffer("keys", Halide::UInt(key_bits));
  const Memory from = entry.buffer("from", Halide::UInt(32));
  const Memory to = entry.buffer("to", Halide::UInt(32));
  const Memory result = entry.buffer("result", Halide::Int(64));
  const Expr total = entry.size("total");
  const Expr row_length = entry.size("row_length");
  const Expr wanted = entry.size("wanted");
  const Expr pass = entry.size("pass");
  Thread& thread = entry.thread;

  const Expr number = thread.let(Thread::block() * block_threads + Thread::index());
  thread.when(number < total, [&] {
    const Expr row = thread.let(quotient(number, row_length));
    const Expr start = thread.let(row * row_length);
    const Expr width = thread.let(as_index(1) << pass);
    const auto position_at = [&](const Expr& slot) {
      return thread.let(select(pass == 0, slot, thread.load(from, start + slot)));
    };
    const Expr slot = thread.let(number - start);
    const Expr position = position_at(slot);
    const Expr key = thread.load(keys, start + position);
    const Expr other_run = thread.let((slot ^ width) & ~(width - 1));

    const Memory preceding = thread.variable(as_index(0));
    thread.loop(pass + 1, [&](const Expr& halvings) {
      const Expr tried = thread.let(thread.load(preceding) + (width >> halvings));
      thread.when(tried <= width && other_run + tried <= row_length, [&] {
        const Expr other = position_at(other_run + tried - 1);
        const Expr other_key = thread.load(keys, start + other);
        thread.when(other_key < key || (other_key == key && other < position),
                    [&] { thread.store(preceding, 0, tried); });
      });
    });
    const Expr place = thread.let((slot & ~width) + thread.load(preceding));
    const Expr is_last = thread.let(2 * width >= row_length);
    thread.when(!is_last, [&] { thread.store(to, start + place, position); });
    thread.when(is_last && place < wanted,
                [&] { thread.store(result, row * wanted + place, cast<int64_t>(position)); });
  });
  return std::move(entry).finish();
}

}  // namespace

std::vector<RuntimeEntry> runtime_entries(const Halide::Target& target) {
  return {report_failure(target), merge_runs(target, 32), merge_runs(target, 64)};
}

}  // namespace primfuse::gpu
