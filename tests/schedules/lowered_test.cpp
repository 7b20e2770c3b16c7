// The causes of speed, read off the lowered loops and the assembly instead of a clock.

#include <gmock/gmock.h>

#include <regex>

#include "aot/codegen.h"
#include "aot/workers/temporary_folder.h"
#include "frontends/files.h"
#include "ir/prim.h"
#include "schedules/lowered/rewrites.h"
#include "schedules/schedule.h"
#include "tests/passes/plan_of.h"

namespace primfuse {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// The accesses of a kernel to its buffers.
struct Accesses : ir::IRVisitor {
  int dense = 0, strided = 0, gathered = 0, scalar_stores = 0, parallel_loops = 0;

  using IRVisitor::visit;
  void count(const Halide::Expr& index) {
    const auto* ramp = index.as<ir::Ramp>();
    ++(!ramp ? gathered : ir::is_const_one(ramp->stride) ? dense : strided);
  }
  void visit(const ir::Load* load) override {
    if (load->param.defined() && load->type.is_vector()) count(load->index);
    IRVisitor::visit(load);
  }
  void visit(const ir::Store* store) override {
    if (store->param.defined()) store->value.type().is_vector() ? count(store->index) : void(++scalar_stores);
    IRVisitor::visit(store);
  }
  void visit(const ir::For* loop) override {
    parallel_loops += loop->for_type == ir::ForType::Parallel;
    IRVisitor::visit(loop);
  }
};

/// Of the first version of the last kernel, which is the one for large sizes.
Accesses accesses_of(const Plan& plan, const Variant& variant) {
  const Machine& machine = variant;
  const Halide::Target target(machine.halide_target() + "-no_asserts");
  const Version version = plan_versions(plan.kernels.back(), machine).front();
  Accesses accesses;
  lower_pipeline(schedule_for_cpu(version, machine, target), "kernel", target)
      .get_conceptual_stmt()
      .accept(&accesses);
  return accesses;
}

std::string assembly_of(const Plan& plan, const Variant& variant) {
  const TemporaryFolder folder;
  emit_kernel({.kernel = plan.kernels.back(), .variant = &variant, .symbol = "kernel"}, Emit::assembly,
              folder.path() / "kernel.s");
  return read_file(folder.path() / "kernel.s");
}

int count_of(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return static_cast<int>(std::distance(std::sregex_iterator(text.begin(), text.end(), expression), {}));
}

/// The straight run of instructions, from a label to a jump, with the most matches.
std::string hottest_block(const std::string& assembly, const char* pattern) {
  std::string best;
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = std::min(
        {assembly.find("\n.LBB", start), assembly.find("\n\tj", start), assembly.find("\n\tb.", start)});
    const std::string block = assembly.substr(start, end - start);
    if (count_of(block, pattern) > count_of(best, pattern)) best = block;
  }
  return best;
}

const std::string weights = "w = reshape(sin(cast(arange(0, 4096), f32)), [32, 128])\n";

TEST(Lowered, DynamicDimsGetDenseVectorsAndThreads) {
  const std::pair<std::string, std::string> programs[] = {
      {"x: f32[n, d], b: f32[d]", "y = gelu(x + b)"},
      {"x: f16[n, d]", "y = rsqrt(x)"},
      {"x: f32[n, d], b: f32[k]", "y = x + b"},
      {"x: f32[n, 768]", "y = relu(transpose(reshape(x, [n, 12, 64]), [1, 0, 2]))"},
      {"x: f32[n, d], z: f32[n, d]", "y = stack([x, z], axis=-1)"},
      {"x: f32[n, d]", "y = transpose(x, [1, 0])"},
      {"x: f32[n, d]", "y = softmax(x)"},
      {"x: f32[n, d]", "y = softmax(x, axis=0)"},
      {"x: f32[n, d], g: f32[d]", "y = layer_norm(x, g, g)"},
      {"x: f32[9, d], i: i64[n]", "y = gather(x, i)"},
      {"x: f32[n, 32]", weights + "y = relu(matmul(x, w))"},
      {"x: f32[n, k], z: f32[k, d]", "y = matmul(x, z)"},
  };
  for (const auto& [inputs, body] : programs) {
    for (const Variant& variant :
         {variant_named("avx512"), variant_named("avx2"), variant_named("sse41"), variant_named("neon")}) {
      SCOPED_TRACE(fmt::format("{} on {}", body, variant.name));
      const Accesses accesses = accesses_of(plan_of(inputs, body), variant);
      EXPECT_GT(accesses.dense, 0);
      // An address that divided the vectorized variable would be a gather.
      EXPECT_EQ(accesses.strided + accesses.gathered + accesses.scalar_stores, 0);
      EXPECT_GT(accesses.parallel_loops, 0);
    }
  }
}

TEST(Lowered, InterleavedChannelsAndScansTakeWholeVectors) {
  const std::pair<std::string, std::string> programs[] = {
      {"x: f32[n, 3]", "y = x[:, 0] * 0.3 + x[:, 1] * 0.6 + x[:, 2] * 0.1"},
      {"x: f32[n, 2]", "y = stack([x[:, 0] * x[:, 0] - x[:, 1] * x[:, 1], 2 * x[:, 0] * x[:, 1]], axis=-1)"},
      {"x: f32[n, d, 3]", "e = exp(x)\n y = e[1:, 1:] + e[:-1, :-1]"},
  };
  for (const auto& [inputs, body] : programs) {
    for (const Variant& variant : {variant_named("avx512"), variant_named("avx2")}) {
      const std::string loop = hottest_block(assembly_of(plan_of(inputs, body), variant), "ps\t.*[yz]mm");
      EXPECT_EQ(count_of(loop, "vinsertps|vextractps|vmovss|gather"), 0)
          << body << " on " << variant.name << loop;
    }
  }
  const std::string scan =
      assembly_of(plan_of("x: f32[n, d]", "y = cumsum(x, axis=1)"), variant_named("avx2"));
  EXPECT_GT(count_of(scan, "vaddpd.*ymm"), 2);
}

TEST(Lowered, TheInsideOfAPaddedStencilHasNoTest) {
  const Plan plan =
      plan_of("u: f32[n, d]",
              "p = pad(u, [1, 1, 1, 1])\n y = p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]");
  const std::pair<const Variant&, const char*> machines[] = {{variant_named("avx2"), "vaddps.*\\(.*ymm"},
                                                             {variant_named("neon"), "fadd\tv"}};
  for (const auto& [variant, add] : machines) {
    const std::string loop = hottest_block(assembly_of(plan, variant), add);
    EXPECT_GE(count_of(loop, add), 6) << loop;
    EXPECT_EQ(count_of(loop, "blend|mask|pcmp|\tbsl|\tbi[tf]\t"), 0) << loop;
  }
}

TEST(Lowered, AnImageOfBytesStaysInNarrowLanes) {
  const Plan plan = plan_of("codes: u8[n, d]",
                            "x = cast(codes, i32)\n a = x[:, :-2] + 2 * x[:, 1:-1] + x[:, 2:]\n"
                            "y = cast((a[:-2] + 2 * a[1:-1] + a[2:] + 8) >> 4, u8)");
  const std::string assembly = assembly_of(plan, variant_named("avx2"));
  EXPECT_GT(count_of(assembly, "vpaddw.*ymm"), 0);
  EXPECT_EQ(count_of(assembly, "vpaddd.*ymm"), 0);
}

TEST(Lowered, JoinedRowsComputeNoAddressInTheInnerLoop) {
  const Plan plan = plan_of("x: f32[1, 30, 10, 64]",
                            "w = reshape(sin(cast(arange(0, 4096), f32)), [32, 64, 1, 2])\n"
                            "y = conv2d(x, w, data_format=\"NHWC\")");
  for (const char* variant : {"avx512", "avx2"}) {
    const std::string loop = hottest_block(assembly_of(plan, variant_named(variant)), "vfmadd");
    EXPECT_GE(count_of(loop, "vfmadd"), 12) << loop;
    EXPECT_EQ(count_of(loop, "vpextr|imul|\\(%rsp"), 0) << loop;
    EXPECT_LE(count_of(loop, "movslq"), 1) << "only the weights may have an index of 32 bits" << loop;
  }
}

TEST(Lowered, MathInF64CallsNoLibm) {
  const Plan plan = plan_of("x: f64[n]", "y = erf(log(x)) * exp(x) + tanh(x) ** x + atan(x)");
  EXPECT_EQ(count_of(assembly_of(plan, variant_named("avx2")), "call.*(exp|log|erf|tanh|pow)"), 0);
}

TEST(Lowered, ASmallKernelStaysOnOneThread) {
  EXPECT_EQ(accesses_of(plan_of("x: f32[4, 96]", "y = softmax(x)"), variant_named("avx2")).parallel_loops, 0);
}

TEST(Lowered, TheInnerLoopOfADotIsPackedMultiplyAddsWithNoSpills) {
  const Plan plan = plan_of("x: f32[n, 32]", weights + "y = gelu(matmul(x, w))");
  const struct {
    const Variant& variant;
    const char *multiply_add, *stack;
    int accumulators;
  } machines[] = {{variant_named("avx2"), "vfmadd231ps.*ymm", "(Spill|Reload)", 12},
                  {variant_named("avx512"), "vfmadd231ps.*zmm", "(Spill|Reload)", 24},
                  {variant_named("neon"), "fmla\tv[0-9]+.4s, v[0-9]+.4s, v[0-9]+.s", "(Spill|Reload)", 24}};
  for (const auto& machine : machines) {
    const std::string loop = hottest_block(assembly_of(plan, machine.variant), machine.multiply_add);
    EXPECT_GE(count_of(loop, machine.multiply_add), machine.accumulators) << loop;
    EXPECT_EQ(count_of(loop, machine.stack), 0) << loop;
  }
}

TEST(Lowered, QuantizingByAConstantDoesNotDivide) {
  const Plan plan = plan_of("x: f32[4096]", "y = cast(round(x / 0.0173) + 3, u8)");
  EXPECT_THAT(assembly_of(plan, variant_named("avx2")), Not(HasSubstr("vdiv")));
}

TEST(Lowered, TheLongChainsOfADotsEpilogueTakeTurns) {
  const Plan plan = plan_of("x: f32[96, 32]", weights + "y = tanh(matmul(x, w))");
  const std::string epilogue = hottest_block(assembly_of(plan, variant_named("avx512")), "vminps");
  EXPECT_GT(count_of(epilogue, "vminps.*\n.*vminps"), 0) << epilogue;
}

TEST(Lowered, AWideTileFetchesOnlyADeepPanelAhead) {
  for (const int depth : {32, 512}) {
    const Plan plan = plan_of(fmt::format("x: f32[96, {0}], w: f32[{0}, 128]", depth), "y = matmul(x, w)");
    const std::string loop = hottest_block(assembly_of(plan, variant_named("avx512")), "vfmadd231ps");
    EXPECT_EQ(count_of(loop, "prefetcht0") > 0, depth == 512) << loop;
  }
}

TEST(Lowered, ADotOfI16KeepsItsSumsInRegisters) {
  Graph graph;
  const Tensor x = graph.input("x", {DType::i16, {96, 256}});
  graph.output("y", prim::append(Dot{0, 1, DType::i32}, {x, graph.input("w", {DType::i16, {256, 128}})}));
  const Plan plan = make_plan(graph);
  for (const auto& [name, instruction, count] : {std::tuple("avx512vnni", "vpdpwssd.*zmm", 24),
                                                 {"avx512", "vpmaddwd.*zmm", 24},
                                                 {"avxvnni", "\\{vex\\}\\svpdpwssd.*ymm", 12},
                                                 {"neon82", "smlal", 32}}) {
    const std::string loop = hottest_block(assembly_of(plan, variant_named(name)), instruction);
    EXPECT_GE(count_of(loop, instruction), count) << name << loop;
    EXPECT_EQ(count_of(loop, "(Spill|Reload)"), 0) << name << loop;
  }
}

TEST(Lowered, VnniServesIntegerDotsAndNothingElse) {
  const Plan dot = plan_of("a: u8[n, 64], b: i8[64, 64]", "y = matmul(cast(a, i32), cast(b, i32))");
  const Plan others = plan_of(
      "h: f16[n, 32], a: i8[n, 256]",
      weights + "y = matmul(cast(h, f32), w)\nz = sum(cast(a, i32) * cast(a, i32), axis=[1])", "y, z");
  for (const Variant& variant : {variant_named("avx512vnni"), variant_named("avxvnni")}) {
    EXPECT_EQ(code_for(dot.kernels.back(), variant), variant);
    for (const Kernel& kernel : others.kernels) EXPECT_EQ(code_for(kernel, variant).name, variant.extends);
  }
}

TEST(Lowered, ArmsExtensionsServeHalvesAndBytesAndNothingElse) {
  const Plan halves = plan_of("x: f16[n, 64]", "y = x * x + x");
  EXPECT_GT(count_of(assembly_of(halves, variant_named("neon82")), "fcvtl\tv[0-9]+.4s"), 0);
  const auto sum_of = [](const char* inputs) {
    return plan_of(inputs, "y = sum(cast(a, i32) * cast(b, i32), axis=[1])");
  };
  const Plan bytes = sum_of("a: i8[n, 256], b: i8[256]");
  EXPECT_GE(count_of(assembly_of(bytes, variant_named("neon82")), "sdot\tv"), 4);
  EXPECT_EQ(count_of(assembly_of(bytes, variant_named("neon")), "sdot"), 0);
  EXPECT_GE(count_of(assembly_of(sum_of("a: u8[n, 256], b: u8[256]"), variant_named("neon82")), "udot\tv"),
            4);
  for (const Plan* plan : {&halves, &bytes})
    EXPECT_EQ(code_for(plan->kernels[0], variant_named("neon82")), variant_named("neon82"));
  EXPECT_EQ(code_for(plan_of("x: f32[n]", "y = x * x").kernels[0], variant_named("neon82")),
            variant_named("neon"));
}

/// Any number of rows times constant weights.
Plan plan_of_packed_dot(int depth, int columns) {
  Graph graph;
  Array packed(DType::f32, {depth, columns});
  packed.set(0, Scalar::real(1));
  graph.output("y", prim::dot(graph.input("x", {DType::f32, {graph.dim("n"), depth}}),
                              prim::constant(graph, packed), 0, 1));
  return make_plan(graph);
}

TEST(Lowered, ADotFetchesItsNextWeightsWithinItsInnerLoop) {
  const Plan plan = plan_of_packed_dot(384, 384);
  for (const Variant& variant : {variant_named("avx2"), variant_named("avx512")}) {
    const std::string loop = hottest_block(assembly_of(plan, variant), "vfmadd231ps|\tprefetcht1");
    EXPECT_GE(count_of(loop, "vfmadd231ps"), 12) << loop;
    EXPECT_EQ(count_of(loop, "\tprefetcht1"), 1) << loop;
    EXPECT_EQ(count_of(loop, "(Spill|Reload)"), 0) << loop;
  }
}

TEST(Lowered, OneTokensHeadsReadTheirKeysWhereTheyLie) {
  const Plan plan = plan_of("q: f32[2, 3, n, 64], k: f32[2, 1, 64, t]", "y = matmul(q, k)");
  for (const Variant& variant : {variant_named("avx512"), variant_named("avx2")}) {
    const auto first = std::get<DotTiling>(plan_versions(plan.kernels.at(0), variant).at(0).tiling);
    EXPECT_FALSE(first.packs);
    EXPECT_EQ(first.rows, 3);
  }
}

TEST(Lowered, ThreadsShareOutTheValuesOfALongAttention) {
  const Plan plan = plan_of("p: f32[3, n, t], v: f32[t, 64]", "y = matmul(p, v)");
  const auto splits = [](const Version& version) { return std::get<DotTiling>(version.tiling).splits_depth; };
  EXPECT_TRUE(splits(plan_versions(plan.kernels.at(0), variant_named("avx512")).at(0)));
}

TEST(Lowered, ADeepDotFetchesItsResultAndItsResidual) {
  const auto prefetches = [](const char* body) {
    return count_of(assembly_of(plan_of("x: f32[96, 256], w: f32[256, 256]", body), variant_named("avx512")),
                    "\tprefetcht1");
  };
  const int for_result = prefetches("y = matmul(x, w)");
  EXPECT_GE(for_result, 4);
  EXPECT_EQ(prefetches("y = matmul(x, w) + x"), 2 * for_result);
}

TEST(Lowered, AttentionsScoresTakeNoScalarLoads) {
  const Plan plan = plan_of("q: f32[96, 32], k: f32[128, 32]", "y = matmul(q, k, transpose_y=true)");
  EXPECT_EQ(count_of(assembly_of(plan, variant_named("avx512")), "vinsertps|vgather"), 0);
}

TEST(Lowered, TransposingEightVectorsTakesThreeRoundsOfPermutes) {
  const Plan plan = plan_of("x: f32[96, 64]", "y = transpose(x, [1, 0])");
  const char* permute = "vperm|vshuf";
  const int permutes = count_of(hottest_block(assembly_of(plan, variant_named("avx512")), permute), permute);
  EXPECT_GT(permutes, 0);
  EXPECT_LE(permutes, 3 * 8);
}

TEST(Lowered, OneRowOfAnOpenBatchPaysForNoWholeTile) {
  const Plan plan = plan_of("x: f32[n, 32]", weights + "y = matmul(x, w)");
  const std::vector<Version> versions = plan_versions(plan.kernels.at(0), variant_named("avx2"));
  ASSERT_EQ(versions.size(), 2U);
  EXPECT_EQ(std::get<DotTiling>(versions[0].tiling).rows, 6);
  EXPECT_EQ(std::get<DotTiling>(versions[1].tiling).rows, 2);
}

TEST(Lowered, AWideTileFitsTheColumnsOfItsWeights) {
  for (const auto& [columns, tile] : {std::pair(40, 48), {72, 80}, {160, 80}, {768, 64}, {64, 64}}) {
    const Plan plan =
        plan_of("x: f32[n, 4]",
                fmt::format("y = matmul(x, reshape(cast(arange(0, {}), f32), [4, -1]))", 4 * columns));
    EXPECT_EQ(
        std::get<DotTiling>(plan_versions(plan.kernels.at(0), variant_named("avx512"))[0].tiling).columns,
        tile);
  }
}

TEST(Lowered, ATileOfOneOrThreeVectorsSparesAPaddedOne) {
  const Variant& avx2 = variant_named("avx2");
  for (const auto& [columns, tile] : {std::pair(6, 8), {16, 16}, {24, 24}, {48, 16}, {72, 24}, {120, 16}}) {
    const Plan plan = plan_of_packed_dot(96, columns);
    EXPECT_EQ(std::get<DotTiling>(plan_versions(plan.kernels.at(0), avx2)[0].tiling).columns, tile);
    const std::string loop = hottest_block(assembly_of(plan, avx2), "vfmadd231ps.*ymm");
    EXPECT_GE(count_of(loop, "vfmadd231ps.*ymm"), 8) << loop;
    EXPECT_EQ(count_of(loop, "Spill|Reload|vinsert"), 0) << loop;
  }
}

TEST(Lowered, AWideTileFitsAKnownNumberOfRows) {
  for (const int rows : {16, 28, 49}) {
    const Plan plan = plan_of(fmt::format("x: f32[{}, 4]", rows),
                              "y = matmul(x, reshape(cast(arange(0, 1536), f32), [4, -1]))");
    const int tile =
        std::get<DotTiling>(plan_versions(plan.kernels.at(0), variant_named("avx512"))[0].tiling).rows;
    EXPECT_GE(tile, 4);
    EXPECT_LE((tile - rows % tile) % tile, rows / 32) << "rows of padding for " << rows;
  }
}

TEST(Lowered, TilesAcrossRowsRepeatLessThanAVectorEach) {
  for (const Variant& variant : {variant_named("avx2"), variant_named("avx512")}) {
    for (const int columns : {72, 100, 768, 778, 1000, 1030, 2050}) {
      const Plan plan = plan_of(fmt::format("x: f32[n, {}]", columns), "y = sum(x, axis=[0])");
      for (const Version& version : plan_versions(plan.kernels.at(0), variant)) {
        const auto& tiling = std::get<RowTiling>(version.tiling);
        ASSERT_TRUE(tiling.across);
        const int tiles = (columns + tiling.tile - 1) / tiling.tile;
        EXPECT_LT(tiles * tiling.tile - columns, tiles * tiling.lanes) << columns << " columns";
      }
    }
  }
}

TEST(Lowered, ATileOfSomeColumnsFetchesDownThemBeyondTheCache) {
  const auto prefetches = [](const char* input) {
    return count_of(assembly_of(plan_of(input, "y = sum(x, axis=[0])"), variant_named("avx512")),
                    "prefetcht");
  };
  EXPECT_GT(prefetches("x: f32[10000, 1000]"), 0);
  EXPECT_GT(prefetches("x: f32[n, d]"), 0);
  EXPECT_EQ(prefetches("x: f32[300, 1000]"), 0);
  EXPECT_EQ(prefetches("x: f32[10000, 768]"), 0) << "whole rows are one run";
}

TEST(Lowered, ADotThatIsStoredAlongItsRowsStoresDenseVectors) {
  const Accesses accesses = accesses_of(
      plan_of("x: f32[64, 32]", weights + "y = transpose(matmul(x, w), [1, 0])"), variant_named("avx512"));
  EXPECT_EQ(accesses.strided + accesses.gathered + accesses.scalar_stores, 0);
}

TEST(Lowered, RowsOfAKnownLengthAllocateNothing) {
  EXPECT_THAT(assembly_of(plan_of("x: f32[n, 768]", "y = softmax(x)"), variant_named("avx2")),
              Not(HasSubstr("pf_v2_allocate")));
}

TEST(Lowered, OnlyResultsBeyondTheCacheStreamAndFetchAhead) {
  for (const char* body :
       {"y = rsqrt(x)", "y = layer_norm(x)", "y = softmax(x)", "y = stack([x, -x], axis=-1)"}) {
    SCOPED_TRACE(body);
    for (const Variant& variant : {variant_named("avx512"), variant_named("avx2")}) {
      const std::string large = assembly_of(plan_of("x: f32[8192, 768]", body), variant);
      EXPECT_THAT(large, HasSubstr(fmt::format("pf_v2_stream_{}", variant.name)));
      EXPECT_THAT(large, HasSubstr("pf_v2_stream_fence"));
      EXPECT_THAT(large, HasSubstr(variant.has_widest_vectors() ? "\tprefetcht0" : "\tprefetcht1"));
      for (const Version& version : plan_versions(plan_of("x: f32[1024, 768]", body).kernels.at(0), variant))
        EXPECT_FALSE(version.streams);
    }
  }
}

TEST(Lowered, RowsBeyondL2AreFetchedIntoL1OnAvx512) {
  for (const char* body : {"y = layer_norm(x)", "y = softmax(x)"}) {
    EXPECT_THAT(assembly_of(plan_of("x: f32[512, 768]", body), variant_named("avx512")),
                HasSubstr("\tprefetcht0"))
        << body;
    EXPECT_THAT(assembly_of(plan_of("x: f32[64, 768]", body), variant_named("avx512")),
                Not(HasSubstr("\tprefetch")))
        << body;
  }
}

TEST(Lowered, RowsOfAnOpenLengthCanStream) {
  for (const char* body : {"y = layer_norm(x)", "y = softmax(x)"})
    EXPECT_THAT(assembly_of(plan_of("x: f32[n, d]", body), variant_named("avx2")),
                HasSubstr("pf_v2_stream_avx2"))
        << body;
}

TEST(Lowered, APlainMapLoadsSeveralVectorsBeforeItStores) {
  const std::string loop = hottest_block(
      assembly_of(plan_of("x: f32[512, 768]", "y = rsqrt(x)"), variant_named("avx512")), "vsqrtps");
  const std::regex store("\tvmovups\t%zmm");
  std::smatch first;
  ASSERT_TRUE(std::regex_search(loop, first, store)) << loop;
  EXPECT_EQ(count_of(first.prefix(), "vsqrtps"), 4) << loop;
}

TEST(Lowered, SoftmaxFetchesTheNextRowOfInputAndOutputUnlessItIsSmall) {
  const std::string large =
      assembly_of(plan_of("x: f32[4096, 768]", "y = softmax(x)"), variant_named("avx512"));
  // Each of the four cache lines of a step, in both buffers.
  for (const char* line :
       {"\tprefetcht0\t\\(", "\tprefetcht0\t64\\(", "\tprefetcht0\t128\\(", "\tprefetcht0\t192\\("})
    EXPECT_EQ(count_of(large, line), 2) << line;
  EXPECT_THAT(assembly_of(plan_of("x: f32[64, 768]", "y = softmax(x)"), variant_named("avx2")),
              Not(HasSubstr("\tprefetch")));
}

TEST(Lowered, AUsersMultiplyAndAddRoundTwice) {
  EXPECT_THAT(assembly_of(plan_of("a: f32[n], b: f32[n]", "y = a * b + a"), variant_named("avx2")),
              Not(HasSubstr("vfmadd")));
}

}  // namespace
}  // namespace primfuse
