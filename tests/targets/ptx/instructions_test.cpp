// What instructions compute, against values worked out from NVIDIA's PTX manual.

#include <bit>
#include <regex>

#include "tests/targets/ptx/small_kernel.h"

namespace ptx {
namespace {

void expect_lanes(SmallKernel kernel, auto expected) {
  kernel.run();
  for (uint32_t lane = 0; lane < kernel.threads; ++lane)
    ASSERT_EQ(kernel.words[lane], expected(lane)) << "lane " << lane << " of " << kernel.body;
}

TEST(Instructions, ComputeTheEdgeCases) {
  const std::string half = "cvt.u32.u16 %r0, %h0;";
  // clang-format off
  const std::pair<std::string, uint32_t> cases[] = {
      {"add.rn.f32 %r0, 1.0, 0f33800000;", 0x3f800000},
      {"add.rp.f32 %r0, 1.0, 0f33800000;", 0x3f800001},
      {"div.rz.f32 %r0, 1.0, 3.0;", 0x3eaaaaaa},
      {"fma.rm.f32 %r0, 0f3F800001, 0f3F800001, -1.0;", 0x34800000},
      {"mul.f32 %r0, 0f00800000, 0.5;", 0x00400000},
      {"mul.ftz.f32 %r0, 0f00800000, -0.5;", 0x80000000},
      {"sqrt.rn.f32 %r0, -1.0;", 0x7fffffff},
      {"max.f32 %r0, 0f7FC00000, 2.0;", 0x40000000},
      {"max.NaN.f32 %r0, 2.0, 0f7FC00000;", 0x7fffffff},
      {"min.NaN.f32 %r0, 0.0, -0.0;", 0x80000000},
      {"ex2.approx.ftz.f32 %r0, -130.0;", 0},
      {"div.approx.f32 %r0, 0f7F000000, 0f7F000000;", 0},
      {"setp.ltu.f32 %p0, 0f7FC00000, 0.0; setp.ne.f32 %p1, 0f7FC00000, 0.0; xor.pred %p0, %p0, %p1; selp.b32 %r0, 1, 0, %p0;", 1},
      {"cvt.rni.s32.f32 %r0, 2.5;", 2},
      {"cvt.rmi.s32.f32 %r0, -2.5;", -3},
      {"cvt.rzi.s32.f32 %r0, 0f4F000000;", 0x7fffffff},
      {"cvt.rzi.u32.f32 %r0, -1.0;", 0},
      {"cvt.rz.f32.s32 %r0, 0x7fffffff;", 0x4effffff},
      {"cvt.s32.s8 %r0, 0x180;", -128},
      {"cvt.rn.f16.f32 %h0, 65520.0;" + half, 0x7c00},
      {"cvt.rz.f16.f32 %h0, 1000000.0;" + half, 0x7bff},
      {"cvt.rn.f16.f32 %h0, 0f33C00000;" + half, 2},
      {"cvt.rn.bf16x2.f32 %r0, 0f3F818000, 0f3F808000;", 0x3f823f80},
      {"cvt.rn.f16x2.f32 %r1, 1.0, -2.0; mul.f16x2 %r0, %r1, %r1;", 0x3c004400},
      {"mov.b16 %h0, 0x8001; cvt.f32.f16 %r0, %h0;", 0xb3800000},
      {"mov.b16 %h0, 0x3fc0; mov.b16 %h1, 0x3f81; mov.b16 %h2, 0x8080; fma.rn.bf16 %h0, %h0, %h1, %h2;" + half, 0x3fc1},
      {"mul.hi.s32 %r0, -2, 0x7fffffff;", -1},
      {"mul.hi.u64 %d0, -1, 6; cvt.u32.u64 %r0, %d0;", 5},
      {"div.s32 %r0, 0x80000000, -1;", 0x80000000},
      {"rem.s32 %r0, -7, 2;", -1},
      {"shr.s32 %r0, 0x80000000, 99;", -1},
      {"add.u32 %r1, -1, 3; shr.u32 %r0, %r1, 1;", 1},
      {"bfe.s32 %r0, 0xa50, 8, 4;", -6},
      {"bfi.b32 %r0, 5, -1, 4, 4;", 0xffffff5f},
      {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8417U;", 0xff441177},
      {"shf.l.wrap.b32 %r0, 0xf0000000, 1, 36;", 0x1f},
      {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x6a;", 0x6a},
      {"dp4a.s32.u32 %r0, 0xff02, 0xff03, 1;", -248},
      {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0;", 4},
      {"mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0;", -1},
      {"mov.b64 %d0, {1, 2}; { .reg .b32 low, %r1; mov.b64 {low, %r1}, %d0; sub.u32 %r0, %r1, low; }", 1},
      {"griddepcontrol.wait; st.shared.u8 shared[3], 0x80; ld.shared.s8 %r0, shared[3];", -128},
  };
  // clang-format on
  for (const auto& [body, expected] : cases) EXPECT_EQ(SmallKernel{body}.run().words[0], expected) << body;
}

TEST(Instructions, ExchangeWithinAWarp) {
  expect_lanes({"shfl.sync.bfly.b32 %t, %t, 4, 31, -1; mov.b32 %r0, %t;"}, [](unsigned t) { return t ^ 4U; });
  expect_lanes({"shfl.sync.up.b32 %r0, %t, 2, 0x1800, -1;"}, [](int t) { return t % 8 < 2 ? t : t - 2; });
  expect_lanes({"shfl.sync.idx.b32 %r0, %t, 3, 0x101f, -1;"}, [](int t) { return t / 16 * 16 + 3; });
  expect_lanes({"shfl.sync.down.b32 %r0|%p0, %t, 5, 31, -1; @!%p0 mov.b32 %r0, 0;"},
               [](int t) { return t < 27 ? t + 5 : 0; });
  expect_lanes({"setp.lt.u32 %p0, %t, 3; vote.sync.ballot.b32 %r0, %p0, -1;"}, [](int) { return 7; });
  expect_lanes({"atom.global.add.u32 %r0, [%words+400], 2;"}, [](int t) { return 100 + 2 * t; });
  expect_lanes({"atom.relaxed.global.cas.b32 %r0, [%words+400], 100, 7;"},
               [](int t) { return t == 0 ? 100 : 7; });
}

TEST(Instructions, CopyAndFillWithZeros) {
  expect_lanes(
      {R"(and.b32 %r1, %t, 1; shl.b32 %r1, %r1, 2; cp.async.ca.shared.global [%slot], [%mine+8], 4, %r1;
                   cp.async.wait_all; ld.shared.u32 %r0, [%slot];)"},
      [](int t) { return t % 2 ? t + 2 : 0; });
}

TEST(Instructions, CallFunctionsWithTablesAndLocalMemory) {
  const std::string definitions = R"(
    .const .align 4 .b8 table[8] = {5, 0, 0, 0, 9};
    .func (.param .b32 result) pick(.param .b64 pointer) {
      .reg .b64 %d<2>; .reg .b32 %r<2>; .reg .pred %p;
      ld.param.b64 %d0, [pointer]; ld.u32 %r0, [%d0]; setp.gt.u32 %p, %r0, 1;
      st.param.b32 [result], %r0; @%p ret;
      mad.wide.u32 %d1, %r0, 4, table; ld.const.u32 %r1, [%d1]; st.param.b32 [result], %r1; ret;
    })";
  expect_lanes({.body = R"(.local .b32 depot; st.local.u32 [depot], %t; cvta.local.u64 %d0, depot;
                  { .param .b64 in; .param .b32 out; st.param.b64 [in], %d0;
                    call.uni (out), pick, (in); ld.param.b32 %r0, [out]; })",
                .definitions = definitions},
               [](int t) { return t < 2 ? 5 + 4 * t : t; });
}

TEST(Lanes, ReconvergeWhereverTheBlocksArePlaced) {
  // The lanes leave the loop one by one, for a join that comes first in the text.
  const auto sectors = [](const std::string& before_join) {
    SmallKernel kernel{before_join + R"(
      join: ld.global.u32 %r1, [%words]; shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1; bra end;
      loop: setp.ge.u32 %p0, %r0, %t; @%p0 bra join; add.u32 %r0, %r0, 1; bra loop;
      end:)"};
    return std::pair{kernel.run().counters.sectors_read, kernel.words[6]};
  };
  EXPECT_THAT(sectors("bra loop;"), testing::Pair(1, 7));
  EXPECT_THAT(sectors("setp.gt.u32 %p0, %t, 40; @%p0 exit; setp.lt.u32 %p0, %t, 7; @!%p0 bra loop;"),
              testing::Pair(1, 7));
}

// A is 16 x 16 and B is 16 x 8, both in rows. Lane t gives row t % 16 of A from column t / 16 * 8, and of B.
TEST(TensorCores, MultiplyMatricesThatLdmatrixLoads) {
  const auto a = [](int row, int k) { return (row * 7 + k * 3) % 17 - 8; };
  const auto b = [](int k, int column) { return (k * 5 + column * 11) % 13 - 6; };
  for (const std::string type : {"f16", "bf16"}) {
    SmallKernel kernel{R"(
      mad.wide.u32 %d0, %t, 48, %words; mad.lo.u32 %r1, %t, 24, shared; mov.u32 %r2, 0;
      fill: ld.global.f32 %r3, [%d0]; cvt.rn.HALF.f32 %h0, %r3; st.shared.b16 [%r1], %h0;
      add.u64 %d0, %d0, 4; add.u32 %r1, %r1, 2; add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 12; @%p0 bra fill;
      bar.sync 0;
      and.b32 %r1, %t, 15; and.b32 %r2, %t, 16; mad.lo.u32 %r2, %r1, 32, %r2; shl.b32 %r1, %r1, 4;
      ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r4, %r5, %r6, %r7}, shared[%r2];
      ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r8, %r9}, shared[%r1+512];
      mov.f32 %r3, 0.5;
      mma.sync.aligned.m16n8k16.row.col.f32.HALF.HALF.f32
          {%r10, %r11, %r12, %r13}, {%r4, %r5, %r6, %r7}, {%r8, %r9}, {%r3, %r3, %r3, %r3};
      mad.wide.u32 %d0, %t, 8, %words;
      st.global.v2.f32 [%d0+2048], {%r10, %r11}; st.global.v2.f32 [%d0+2304], {%r12, %r13};)"};
    kernel.body = std::regex_replace(kernel.body, std::regex("HALF"), type);
    for (int i = 0; i < 256; ++i) kernel.words[i] = std::bit_cast<uint32_t, float>(a(i / 16, i % 16));
    for (int i = 0; i < 128; ++i) kernel.words[256 + i] = std::bit_cast<uint32_t, float>(b(i / 8, i % 8));
    kernel.run();
    for (int i = 0; i < 128; ++i) {
      float expected = 0.5;
      for (int k = 0; k < 16; ++k) expected += a(i / 8, k) * b(k, i % 8);
      ASSERT_EQ(std::bit_cast<float>(kernel.words[512 + i]), expected) << type << " at " << i;
    }
  }
}

// Lane t holds four bytes of row t / 4 of A, and of that column of B, in each half of their depth.
TEST(TensorCores, MultiplyBytes) {
  expect_lanes({R"(shr.u32 %r1, %t, 2; neg.s32 %r2, %r1; and.b32 %r2, %r2, 255; add.u32 %r3, %r1, 200;
                   mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32
                       {%r4, %r5, %r6, %r0}, {0, 0, 0, %r2}, {1, %r3}, {0, 0, 0, %t};)"},
               [](int t) { return t - 4 * (t / 4) * (200 + t % 4 * 2 + 1); });
}

}  // namespace
}  // namespace ptx
