// Each rule of the executor is broken once, and kept by the nearest code that is right. Then the counters.

#include "tests/targets/ptx/small_kernel.h"

namespace ptx {
namespace {

using testing::HasSubstr;

struct Rule {
  std::string name, broken, message, kept;
  uint32_t threads = 64;
};

const std::string write = "st.shared.u32 [%slot], %t;";
const std::string barrier = "bar.sync 0;";
const std::string read_own = "ld.shared.u32 %r0, [%slot];";
const std::string read_next_lane = "xor.b32 %r1, %slot, 4; ld.shared.u32 %r0, [%r1];";
const std::string read_next_warp = "xor.b32 %r1, %slot, 128; ld.shared.u32 %r0, [%r1];";
const std::string copy = "cp.async.ca.shared.global [%slot], [%mine], 4;";
const std::string commit = "cp.async.commit_group;";
const std::string count = "atom.shared.add.u32 %r0, [shared], 1;";
const std::string shuffle = "shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;";
const std::string mma =
    "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r0, %r1, %r2, %r3}, {%t, %t, %t, %t}, {%t, %t}, "
    "{%t, %t, %t, %t};";
const std::string ldmatrix = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [shared];";

std::string below(int thread, const std::string& code) {
  return "{ setp.ge.u32 %p0, %t, " + std::to_string(thread) + "; @%p0 bra skip;" + code + "skip: }";
}

// clang-format off
const Rule rules[] = {
    {"GlobalEnd", "ld.global.u8 %r0, [%words+4096];", "out of bounds, at byte 4096 of a block of 4096", "ld.global.u8 %r0, [%words+4095];"},
    {"GlobalStart", "st.u32 [%words+-4], %t;", "out of bounds", "st.u32 [%words], %t;"},
    {"GlobalAlignment", "ld.global.v2.u32 {%r0, %r1}, [%mine];", "misaligned for 8 bytes", "ld.global.v2.u32 {%r0, %r1}, [%words+8];"},
    {"LocalEnd", ".local .b32 depot[2]; st.local.u32 [depot+8], %t;", "local address 8 is out of bounds", ".local .b32 depot[2]; st.local.u32 [depot+4], %t;"},
    {"SharedEnd", "st.shared.u8 shared[1024], 1;", "out of bounds", "st.shared.u8 shared[1023], 1;"},
    {"SharedFromZero", "mov.u64 %d0, 0; st.shared.u32 [%d0], 1;", "shared address 0 is out of bounds", "mov.u64 %d0, 0; st.shared.u32 shared[%d0+16], 1;"},
    {"SharedAlignment", "st.shared.u32 shared[2], 1;", "misaligned", "st.shared.u16 shared[2], 1;"},
    {"NeverWritten", "st.shared.u16 [%slot], 1;" + read_own, "shared byte 2 was never written", write + read_own},
    {"ReadAfterWrite", write + barrier + write + read_next_warp, "a race on shared byte", write + barrier + read_next_warp},
    {"ReadAfterWriteInAWarp", write + read_next_lane, "which thread 1 wrote", write + "bar.warp.sync -1;" + read_next_lane},
    {"WarpsBarrierBetweenWarps", write + barrier + write + "bar.warp.sync -1;" + read_next_warp, "a race", write + barrier + write + barrier + read_next_warp},
    {"WriteAfterRead", write + barrier + read_next_lane + write, "which thread 1 read", write + barrier + read_next_lane + barrier + write},
    {"WriteAfterManyReads", write + barrier + "ld.shared.u32 %r0, shared[252]; setp.eq.u32 %p0, %t, 63; @%p0 " + write, "and others read", write + barrier + read_own + write},
    {"UnequalWrites", "st.shared.u32 [shared], %t;", "which thread 0 wrote", "st.shared.u32 [shared], 7; ld.shared.u32 %r0, [shared];"},
    {"ReadOfEqualWrites", below(63, "st.shared.u32 [shared], 7;") + "ld.shared.u32 %r0, [shared];", "thread (63, 0, 0): a race", below(63, "st.shared.u32 [shared], 7; ld.shared.u32 %r0, [shared];")},
    {"ReadAmongAtomics", write + barrier + count + read_own, "a race", write + barrier + count + barrier + read_own},
    {"CopyInFlight", copy + commit + barrier + read_own, "a cp.async is in flight", copy + "cp.async.wait_all;" + read_own},
    {"CopyNotCommitted", copy + "cp.async.wait_group 0;" + read_own, "in flight", copy + commit + "cp.async.wait_group 0;" + read_own},
    {"CopyOfALaterGroup", copy + commit + "cp.async.wait_group 1;" + read_own, "in flight", copy + commit + commit + "cp.async.wait_group 1;" + read_own},
    {"CopyAwaitedAfterTheBarrier", copy + barrier + "cp.async.wait_all;" + read_next_lane, "a race", copy + "cp.async.wait_all;" + barrier + read_next_lane},
    {"CopyOverReads", write + barrier + read_next_warp + copy, "a race", write + barrier + read_next_warp + barrier + copy},
    {"CopyOutOfBounds", "cp.async.ca.shared.global [%slot], [%mine+4096], 4, 1;", "out of bounds", "cp.async.ca.shared.global [%slot], [%mine+4096], 4, 0;"},
    {"BarrierOfSomeLanes", below(40, barrier), "a divergent barrier: lane 8", below(40, "mov.u32 %r0, 1;") + barrier},
    {"BarrierOfSomeWarps", below(32, barrier), "a divergent barrier: warp 1", below(64, barrier)},
    {"TwoBarriers", "setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 0; @!%p0 bar.sync 0;", "a divergent barrier", barrier + barrier},
    {"ShuffleOfSomeLanes", below(16, shuffle), "a divergent warp: lane 16", below(16, "shfl.sync.bfly.b32 %r0, %t, 1, 31, 0xffff;")},
    {"ShuffleFromNoLane", shuffle, "lane 1 takes no part", "shfl.sync.idx.b32 %r0, %t, 0, 31, -1;", 33},
    {"MmaOfSomeLanes", below(31, mma), "a divergent warp: lane 31", below(32, mma)},
    {"LdmatrixOfSomeLanes", write + barrier + below(8, ldmatrix), "a divergent warp", write + barrier + ldmatrix},
    {"LdmatrixWithoutABarrier", write + ldmatrix, "a race", write + "bar.warp.sync -1;" + ldmatrix, 32},
    {"Trap", "trap;", "a trap", below(0, "trap;")},
    {"UnknownInstruction", below(0, "add.sat.s32 %r0, %t, %t;"), "an unknown instruction", below(0, "add.s32 %r0, %t, %t;")},
    {"UnknownOperands", "add.s32 %r0, %t;", "an unknown instruction", "neg.s32 %r0, %t;"},
    {"RegisterOutOfScope", "{ .reg .b32 a; } mov.b32 a, 1;", "`a` is not declared", "{ .reg .b32 a; mov.b32 a, 1; }"},
};
// clang-format on

std::ostream& operator<<(std::ostream& out, const Rule& rule) { return out << rule.name; }

class Rules : public testing::TestWithParam<Rule> {};

TEST_P(Rules, FailOnlyWhatBreaksThem) {
  const Rule& rule = GetParam();
  EXPECT_THAT((SmallKernel{rule.broken, rule.threads}.fault()), HasSubstr(rule.message));
  EXPECT_EQ((SmallKernel{rule.kept, rule.threads}.fault()), "");
}

INSTANTIATE_TEST_SUITE_P(, Rules, testing::ValuesIn(rules), [](const auto& test) { return test.param.name; });

TEST(Faults, SayWhereAndWhy) {
  EXPECT_EQ(SmallKernel{below(5, write) + read_own}.fault(),
            "small, block (0, 0, 0), thread (5, 0, 0): shared byte 20 was never written, in `ld.shared.u32 "
            "%r0, [%slot]`");
}

TEST(Faults, ABlockInheritsNoSharedMemory) {
  Module module(R"(.entry e() { .reg .pred p; .reg .b32 r; .shared .b32 word;
    setp.eq.u32 p, %ctaid.z, 0; @p st.shared.u32 [word], 1; ld.shared.u32 r, [word]; })");
  EXPECT_THAT([&] { launch(*module.find("e"), {.blocks = {2, 2, 2}}, nullptr, {}); },
              testing::ThrowsMessage<Fault>(HasSubstr("block (0, 0, 1)")));
}

TEST(Limits, HoldForThreadsAndBlocks) {
  EXPECT_EQ((SmallKernel{.threads = 1024}.fault()), "");
  EXPECT_THAT((SmallKernel{.threads = 1025}.fault()), HasSubstr("a block of (1025, 1, 1)"));
  EXPECT_EQ((SmallKernel{.threads = 64, .directives = ".maxntid 32, 2 .minnctapersm 2"}.fault()), "");
  EXPECT_THAT((SmallKernel{.threads = 65, .directives = ".maxntid 64"}.fault()), HasSubstr(".maxntid 64"));
  EXPECT_THAT((SmallKernel{.threads = 32, .directives = ".reqntid 64"}.fault()), HasSubstr(".reqntid"));
  Module module(SmallKernel{}.text());
  EXPECT_THROW(check_limits(*module.find("small"), {.blocks = {1, 65536, 1}}), Fault);
  EXPECT_THROW(check_limits(*module.find("small"), {.blocks = {0, 1, 1}}), Fault);
}

TEST(Limits, HoldForSharedMemory) {
  Module module(SmallKernel{}.text());
  Entry& entry = *module.find("small");
  check_limits(entry, {.shared_bytes = 48 * 1024});
  EXPECT_THROW(check_limits(entry, {.shared_bytes = 48 * 1024 + 1}), Fault);
  entry.dynamic_shared_limit = 200 * 1024;
  check_limits(entry, {.shared_bytes = 99 * 1024});
  EXPECT_THROW(check_limits(entry, {.shared_bytes = 99 * 1024 + 1}), Fault);
}

/// Of `code`, with %d0 and %r1 at this stride in global and shared memory.
Counters strided(int bytes, const std::string& code) {
  const std::string stride = std::to_string(bytes);
  return SmallKernel{
      "mad.wide.u32 %d0, %t, " + stride + ", %words; mad.lo.u32 %r1, %t, " + stride + ", shared;" + code, 32,
      8192}
      .run()
      .counters;
}

TEST(Counters, CountSectorsAndBytes) {
  const std::string load = "and.b64 %d1, %words, 31; sub.u64 %d0, %d0, %d1; ld.global.u32 %r0, [%d0+32];";
  for (const auto& [stride, sectors] : {std::pair{0, 1}, {4, 4}, {8, 8}, {64, 32}}) {
    EXPECT_EQ(strided(stride, load).sectors_read, sectors);
    EXPECT_EQ(strided(stride, load).bytes_read, 128);
  }
  EXPECT_EQ(strided(64, "st.global.u8 [%d0], 0;").sectors_written -
                strided(0, "st.global.u8 [%d0], 0;").sectors_written,
            31);
  EXPECT_EQ(strided(0, "").bytes_written, 128);
  EXPECT_EQ(strided(0, mma + mma).mma_instructions, 2);
}

TEST(Counters, CountBankConflictsInPhases) {
  for (const auto& [stride, conflicts] : {std::pair{0, 0}, {4, 0}, {8, 1}, {128, 31}, {132, 0}})
    EXPECT_EQ(strided(stride, "st.shared.u32 [%r1], 0;").bank_conflicts, conflicts) << stride;
  const std::string wide = "st.shared.v4.u32 [%r1], {0, 0, 0, 0};";
  const std::string rows = barrier + "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0, %r2}, [%r1];";
  for (const auto& [stride, in_a_phase] : {std::pair{16, 0}, {32, 1}, {128, 7}, {144, 0}}) {
    EXPECT_EQ(strided(stride, wide).bank_conflicts, 4 * in_a_phase) << stride;
    EXPECT_EQ(strided(stride, wide + rows).bank_conflicts, 6 * in_a_phase) << stride;
  }
}

}  // namespace
}  // namespace ptx
