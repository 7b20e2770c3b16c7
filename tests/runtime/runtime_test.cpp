#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <thread>
#include <vector>

#include "runtime/cpu.h"
#include "runtime/driver_abi.h"
#include "runtime/driver_checks.h"
#include "runtime/instance.h"
#include "runtime/kernel_abi.h"

namespace {

using namespace std::chrono_literals;
using testing::Each;

constexpr int pool_threads = 4;
/// The pool reads it at its first use.
[[maybe_unused]] const int sized = setenv("PRIMFUSE_NUM_THREADS", "4", 1);

using Body = std::function<void(pf_v2_worker* worker, int index)>;

void parallel_for(pf_v2_worker* worker, int first, int count, Body body) {
  const pf_v2_task task = [](void* self, int index, uint8_t* closure) {
    (*reinterpret_cast<Body*>(closure))(static_cast<pf_v2_worker*>(self), index);
    return 0;
  };
  pf_v2_parallel_for(worker, task, first, count, reinterpret_cast<uint8_t*>(&body));
}

/// What a driver does around its kernels.
pf_status with_call(const pf_options& options, int64_t scratch_bytes,
                    const std::function<void(pf_v2_worker*)>& kernels) {
  pf_v2_call call;
  PF_V2_TRY(pf_v2_open(&call, &options));
  PF_V2_TRY(pf_v2_reserve(&call, 0, scratch_bytes));
  pf_v2_worker worker = {.call = &call};
  kernels(&worker);
  return pf_v2_close(&call, PF_OK);
}

/// How often each task of a loop ran.
std::vector<int> visits(int count, const pf_options& options = {}) {
  std::vector<int> counts(count);
  with_call(options, 0, [&](pf_v2_worker* worker) {
    parallel_for(worker, -5, count, [&](pf_v2_worker*, int index) { ++counts.at(index + 5); });
  });
  return counts;
}

/// Whether a loop gets all threads at once: each task waits for the others.
bool all_threads_meet() {
  std::atomic<int> arrived = 0;
  std::atomic<bool> met = true;
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  with_call({}, 0, [&](pf_v2_worker* worker) {
    parallel_for(worker, 0, pool_threads, [&](pf_v2_worker*, int) {
      for (++arrived; met && arrived < pool_threads; std::this_thread::yield()) {
        if (std::chrono::steady_clock::now() > deadline) met = false;
      }
    });
  });
  return met;
}

TEST(Pool, RunsEveryTaskOnce) {
  for (const int count : {0, 1, 2, 3, 4, 5, 255, 256, 257, 100003}) {
    EXPECT_THAT(visits(count), Each(1)) << count;
  }
}

TEST(Pool, KeepsToEachCallsThreadsOverManyShortLoops) {
  for (int round = 0; round < 5000; ++round) {
    const int threads = 1 + round % pool_threads;
    std::atomic<int> done = 0;
    with_call({.threads = threads}, 0, [&](pf_v2_worker* worker) {
      parallel_for(worker, 0, 7, [&](pf_v2_worker* self, int) { done += self->index < threads; });
    });
    ASSERT_EQ(done, 7);
  }
}

TEST(Pool, SleepsWhenIdleAndWakesAgain) {
  ASSERT_TRUE(all_threads_meet());
  std::this_thread::sleep_for(50ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(100ms);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 50);
  EXPECT_TRUE(all_threads_meet());
}

TEST(Pool, RunsAnInnerLoopOnTheSameWorker) {
  std::vector<int> counts(100);
  with_call({}, 0, [&](pf_v2_worker* worker) {
    parallel_for(worker, 0, 10, [&](pf_v2_worker* outer, int i) {
      parallel_for(outer, 0, 10, [&](pf_v2_worker* inner, int j) { counts[10 * i + j] += inner == outer; });
    });
  });
  EXPECT_THAT(counts, Each(1));
}

TEST(Pool, ServesConcurrentCallers) {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([] {
      for (int round = 0; round < 300; ++round) ASSERT_THAT(visits(37), Each(1));
    });
  }
}

TEST(Pool, StartsAgainAfterAFork) {
  ASSERT_TRUE(all_threads_meet());
  const pid_t child = fork();
  // exit, not _exit: the pool's destructor must not wait for the parent's threads.
  if (child == 0) std::exit(all_threads_meet() ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(all_threads_meet());
}

TEST(Pool, GivesWayToTheCallersParallelFor) {
  const pf_parallel_for backwards = [](void* loops, pf_task task, void* closure, int count) {
    ++*static_cast<int*>(loops);
    for (int index = count - 1; index >= 0; --index) task(closure, index, index % 3);
  };
  int loops = 0;
  EXPECT_THAT(visits(20, {.threads = 3, .parallel_for = backwards, .parallel_for_context = &loops}), Each(1));
  EXPECT_EQ(loops, 1);
}

TEST(Pool, ATaskOnTheCallersThreadsRoundsToNearestAndLeavesTheirModeAlone) {
  const pf_parallel_for rounding_up = [](void*, pf_task task, void* closure, int count) {
    std::fesetround(FE_UPWARD);
    const pf_float_mode mode = pf_get_float_mode();
    for (int index = 0; index < count; ++index) task(closure, index, 0);
    EXPECT_EQ(pf_get_float_mode(), mode);
    std::fesetround(FE_TONEAREST);
  };
  const volatile float tiny = 1e-20F;
  std::vector<float> sums(2);
  with_call({.threads = 2, .parallel_for = rounding_up}, 0, [&](pf_v2_worker* worker) {
    parallel_for(worker, 0, 2, [&](pf_v2_worker*, int index) { sums[index] = 1 + tiny; });
  });
  EXPECT_THAT(sums, Each(1));
}

TEST(Scratch, IsAlignedAndPrivateToEachWorker) {
  std::vector<char> workspace(1 + 63 + pool_threads * 256);
  const pf_options options = {.workspace = &workspace[1], .workspace_bytes = workspace.size() - 1};
  const pf_status status = with_call(options, 256, [&](pf_v2_worker* worker) {
    auto* outer = static_cast<char*>(pf_v2_allocate(worker, 1));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(outer) % 64, 0);
    EXPECT_LT(outer - &workspace[1], 64);
    parallel_for(worker, 0, 100, [&](pf_v2_worker* self, int) {
      void* block = pf_v2_allocate(self, 192);
      EXPECT_EQ(block, outer + (self->index == 0 ? 64 : 256 * self->index));
      pf_v2_release(self, block);
    });
    pf_v2_release(worker, outer);
    EXPECT_EQ(worker->scratch_used, 0);
  });
  EXPECT_EQ(status, PF_OK);
}

TEST(Scratch, FallsBackToTheHeapAndThenFails) {
  const auto allocating = [](uint64_t bytes) {
    return with_call({}, 64,
                     [&](pf_v2_worker* worker) { pf_v2_release(worker, pf_v2_allocate(worker, bytes)); });
  };
  EXPECT_EQ(allocating(0), PF_OK);
  EXPECT_EQ(allocating(4096), PF_OK);
  EXPECT_EQ(allocating(UINT64_MAX), PF_ERROR_OUT_OF_MEMORY);
}

TEST(Options, AreReadUpToTheirSize) {
  pf_v2_call call;
  const pf_options older = {.struct_size = offsetof(pf_options, threads), .threads = -1};
  EXPECT_EQ(pf_v2_open(&call, &older), PF_OK);
  EXPECT_EQ(call.threads, pool_threads);

  pf_options unsized;
  std::memset(&unsized, 1, sizeof unsized);
  unsized.struct_size = 0;
  EXPECT_EQ(pf_v2_open(&call, &unsized), PF_OK);
  const size_t last = sizeof unsized - 1;
  EXPECT_EQ(reinterpret_cast<const char*>(&call.options)[last], 1);

  struct {
    pf_options known;
    void* unknown;
  } newer = {{.struct_size = sizeof newer, .threads = 2}};
  EXPECT_EQ(pf_v2_open(&call, &newer.known), PF_OK);
  EXPECT_EQ(call.threads, 2);
  newer.unknown = &call;
  EXPECT_EQ(pf_v2_open(&call, &newer.known), PF_ERROR_OPTIONS);
}

TEST(Layouts, StayUntilTheSymbolsThatTakeThemGetANewVersion) {
  EXPECT_THAT((std::vector{sizeof(pf_options), sizeof(pf_v2_call), sizeof(pf_v2_worker), sizeof(pf_v2_chain),
                           sizeof(pf_v2_model), sizeof(pf_instance), sizeof(pf_v2_dl_call),
                           sizeof(pf_v2_variant), sizeof(pf_v2_variants)}),
              testing::ElementsAre(128, 216, 24, 104, 48, 40, 240, 40, 32))
      << "see the top of runtime/driver_abi.h";
}

TEST(Strips, CoverTheirAxisAndGiveEachThreadTheSameWork) {
  static std::vector<std::pair<int64_t, int64_t>> runs;
  const auto cut = [](int64_t extent, int64_t longest) {
    runs.clear();
    pf_v2_call call{.threads = 2};
    pf_v2_worker worker{.call = &call, .in_task = true};
    const auto note = [](pf_v2_worker*, const pf_v2_chain*, const int64_t* strip, char*) {
      runs.emplace_back(strip[0], strip[PF_V2_STRIP_RANK]);
    };
    const pf_v2_chain chain{
        .run = note, .rank = 1, .extents = {extent}, .shortest = 1, .longest = longest, .tile_rows = 6};
    pf_v2_run_chain(&worker, &chain);
  };
  for (int64_t extent = 1; extent < 400; ++extent) {
    for (const int64_t longest : {1, 12, 55, 96}) {
      cut(extent, longest);
      int64_t next = 0;
      for (const auto& [start, length] : runs) {
        ASSERT_TRUE(start == next && length >= 1 && length <= longest) << extent << " in runs of " << longest;
        next += length;
      }
      ASSERT_EQ(next, extent);
    }
  }
  cut(56, 12);
  EXPECT_EQ(runs.at(runs.size() / 2).first, 28);
}

/// What a library with code for the rows from `first` to `end` runs, or its error. No CPU runs the first row.
std::string choose(int first, int end, const char* cap) {
  pf_v2_variant rows[] = {{"future"}, {"fast"}, {"plain"}};
  std::ranges::fill(rows[0].needs.words, UINT32_MAX);
  int chosen = -1;
  const pf_v2_variants variants{rows, 3, first, end, &chosen};
  char message[200] = "";
  const pf_v2_call call{.options = {.error_message = message, .error_message_bytes = sizeof message}};
  int variant = 0;
  setenv("PRIMFUSE_ISA", cap, 1);
  const pf_status status = pf_v2_choose_variant(&call, &variants, &variant);
  unsetenv("PRIMFUSE_ISA");
  return status == PF_OK ? rows[first + variant].name : message;
}

TEST(Variants, TheFirstThatTheCpuAndTheCapAllowRuns) {
  EXPECT_EQ(choose(0, 3, ""), "fast");
  EXPECT_EQ(choose(0, 3, "future"), "fast");
  EXPECT_EQ(choose(0, 3, "plain"), "plain");
  EXPECT_EQ(choose(2, 3, "fast"), "plain");
  EXPECT_THAT(choose(0, 1, ""), testing::HasSubstr("the library needs future"));
  EXPECT_THAT(choose(1, 2, "plain"), testing::HasSubstr("the library needs fast"));
  EXPECT_THAT(choose(0, 3, "other"), testing::HasSubstr("PRIMFUSE_ISA must be future, fast or plain"));
}

TEST(Layouts, StayForGoodWhereCallersIndexThem) {
  EXPECT_EQ(sizeof(pf_dim_info), 32);
  EXPECT_EQ(sizeof(pf_tensor_info), 64);
}

TEST(DimArithmetic, FloorsAndKeepsAnOverflow) {
  EXPECT_EQ(pf_floor_div(-7, 2), -4);
  EXPECT_EQ(pf_floor_div(7, -2), -4);
  EXPECT_EQ(pf_floor_div(-8, -2), 4);
  EXPECT_EQ(pf_floor_div(7, 0), 0);

  const int64_t lost = pf_mul(INT64_MAX, 2);
  EXPECT_THAT(
      (std::vector{lost, pf_add(INT64_MAX, 2), pf_add(lost, 1), pf_mul(lost, 0), pf_floor_div(lost, -1),
                   pf_min(1, lost), pf_max(1, lost), pf_broadcast(2, lost), pf_align(INT64_MAX)}),
      Each(PF_OVERFLOW));
}

}  // namespace
