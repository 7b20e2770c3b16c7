// Carried tensors, beside the same model with its caches as plain inputs and outputs.

#include <numeric>

#include "aot/stages.h"
#include "passes/plan/plan.h"
#include "tests/passes/plan_of.h"
#include "tests/support/arrays.h"
#include "tests/support/compiled.h"

namespace primfuse {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Six heads of queries share two of keys and values.
constexpr std::string_view attention_inputs =
    "x: f32[1, 6, n, 32], past_k: f32[1, 2, p, 32], past_v: f32[1, 2, p, 32]";
constexpr std::string_view attention_body = R"(
  next_k = concat([past_k, x[:, :2]], axis=2)
  next_v = concat([past_v, x[:, 2:4]], axis=2)
  y = scaled_dot_product_attention(x, next_k, next_v, is_causal=true, heads_first=true, first_position=p))";

Graph attention_model() { return primitives_of(attention_inputs, attention_body, "y, next_k, next_v"); }

CompileOptions carrying() {
  CompileOptions options = test_options();
  options.target = Target::host;
  options.carries = {{"past_*", "next_*"}};
  return options;
}

/// A caller's block, which starts `shift` bytes into its memory.
struct Block {
  explicit Block(size_t size, size_t shifted = 0) : memory(size + shifted), shift(shifted) {}

  Block copied(size_t size, size_t shifted) const {
    Block copy(size, shifted);
    std::copy_n(memory.begin() + shift, std::min(size, memory.size() - shift), copy.memory.begin() + shifted);
    return copy;
  }
  pf_options options() { return {.carry = memory.data() + shift, .carry_bytes = memory.size() - shift}; }

  std::vector<char> memory;
  size_t shift;
};

/// A model whose first input and first output are the caller's, and whose other ones are carried. Its dims
/// are the new positions, and then the past ones.
class Carrier {
 public:
  explicit Carrier(const Graph& graph, const CompileOptions& options = carrying())
      : carried_(graph, options) {}

  size_t bytes_for(const Ints& dims) const {
    return carried_.executable().function<size_t(const int64_t*)>("carry_bytes")(dims.data());
  }

  Array step(Block& block, const Array& x, const Ints& dims) const {
    std::vector<Array> y = carried_.executable().blank_outputs(dims);
    carried_.executable().run(dims, {x.bytes().data()}, {y.at(0).bytes().data()}, block.options());
    return y[0];
  }

  /// The error of a call that must fail, and leave the block as it was.
  std::string refusal(Block& block, const Array& x, const Ints& dims) const {
    std::string message = "no error";
    const std::vector<char> before = block.memory;
    try {
      step(block, x, dims);
    } catch (const Error& error) {
      message = error.what();
    }
    EXPECT_EQ(block.memory, before);
    return message;
  }

 private:
  Compiled carried_;
};

/// The same model with nothing carried.
class Reference {
 public:
  Reference(const Graph& graph, std::vector<Array> first) : caches(std::move(first)), plain_(graph) {}

  Array step(const Array& x) {
    const std::vector<Array> outputs = plain_.run(concatenated({x}, caches));
    caches = {outputs.begin() + 1, outputs.end()};
    return outputs[0];
  }

  std::vector<Array> caches;

 private:
  Compiled plain_;
};

Array tokens(int64_t count, uint64_t seed) { return uniform({1, 6, count, 32}, -1, 1, Seed(seed)); }

class CarriedAttention : public testing::Test {
 protected:
  /// Takes one step with both, and gives the new past.
  int64_t expect_step(Block& block, int64_t count, int64_t past) {
    const Array x = tokens(count, past);
    EXPECT_THAT(carrier.step(block, x, {count, past}), IsClose(reference.step(x), {1e-5, 1e-5}))
        << count << " after " << past;
    return past + count;
  }

  Carrier carrier{attention_model()};
  Reference reference{attention_model(),
                      {Array(DType::f32, {1, 2, 0, 32}), Array(DType::f32, {1, 2, 0, 32})}};
};

TEST_F(CarriedAttention, MatchesThePlainModelThroughPromptsAndTokens) {
  Block block(carrier.bytes_for({1, 699}), 3);
  int64_t past = 0;
  for (const int64_t count : {1, 1, 12, 1, 2, 0, 46, 1, 1, 1, 130, 1, 500, 1, 2})
    past = expect_step(block, count, past);
}

TEST_F(CarriedAttention, ASmallerPastRewinds) {
  Block block(carrier.bytes_for({1, 99}));
  expect_step(block, 70, 0);
  const std::vector<Array> earlier = reference.caches;
  expect_step(block, 9, 70);
  reference.caches = earlier;
  expect_step(block, 1, expect_step(block, 2, 70));
  EXPECT_THAT(carrier.refusal(block, tokens(1, 0), {1, 79}),
              HasSubstr("a past of 79, but the carry block holds only 73"));
}

TEST_F(CarriedAttention, ACopyOfAnySizeAndAlignmentForksTheSequence) {
  Block block(carrier.bytes_for({20, 0}));
  expect_step(block, 20, 0);
  const std::vector<Array> forked = reference.caches;
  for (const size_t shift : {0, 1, 24, 63}) {
    Block copy = block.copied(carrier.bytes_for({1, 21 + static_cast<int64_t>(shift)}), shift);
    reference.caches = forked;
    expect_step(copy, 1, expect_step(copy, 1, 20));
  }
}

TEST_F(CarriedAttention, AWrongBlockIsAnErrorAndStaysAsItWas) {
  Block block(carrier.bytes_for({20, 0}));
  EXPECT_THAT(carrier.refusal(block, tokens(1, 0), {1, 1}), HasSubstr("holds only 0"));
  expect_step(block, 20, 0);
  EXPECT_THAT(carrier.refusal(block, tokens(1, 0), {1, 20}), HasSubstr("the carry block needs"));
  Block cut = block.copied(carrier.bytes_for({1, 1}), 0);
  EXPECT_THAT(carrier.refusal(cut, tokens(1, 0), {1, 1}), HasSubstr("smaller than it was"));

  CompileOptions renamed = carrying();
  renamed.name = "other";
  EXPECT_THAT(Carrier(attention_model(), renamed).refusal(block, tokens(1, 0), {1, 3}),
              HasSubstr("nor written by this library"));
}

TEST_F(CarriedAttention, AStepWritesOnlyItsNewPositions) {
  Block block(carrier.bytes_for({1, 299}));
  expect_step(block, 200, 0);
  const std::vector<char> before = block.memory;
  expect_step(block, 1, 200);
  constexpr int new_bytes = sizeof(float) * 2 * 2 * 32, header_bytes = 8 + 2 * 64;
  EXPECT_LE(std::inner_product(before.begin(), before.end(), block.memory.begin(), 0, std::plus(),
                               std::not_equal_to()),
            new_bytes + header_bytes);

  // Nor does any kernel write the old ones again, or copy them to the workspace.
  const Plan plan = plan_for(attention_model(), carrying());
  for (const Launch& launch : plan.launches) {
    const Buffer& stored = plan.buffers[launch.buffers.back()];
    if (stored.home == Buffer::Home::carry) {
      EXPECT_EQ(plan.kernels[launch.kernel].kind(), KernelKind::scatter);
    } else {
      EXPECT_LE(evaluate(stored.elements, {{"n", 1}, {"p", 1000}}), 6 * 1001) << to_text(plan);
    }
  }
}

TEST(Carry, QuantizingHalvesTheCaches) {
  CompileOptions options = carrying();
  options.quantize.format = WeightFormat::int8;
  const Carrier carrier(attention_model(), options);
  Reference reference{attention_model(),
                      {Array(DType::f32, {1, 2, 0, 32}), Array(DType::f32, {1, 2, 0, 32})}};
  EXPECT_NEAR(carrier.bytes_for({1, 999}), 1000 * 2 * 2 * 32 * 2, 512);
  Block block(carrier.bytes_for({1, 999}));
  int64_t past = 0;
  for (const int64_t count : {3, 1, 70, 1, 600, 1}) {
    const Array x = tokens(count, past);
    EXPECT_THAT(carrier.step(block, x, {count, past}), IsClose(reference.step(x), {0, 2e-3}));
    past += count;
  }
}

TEST(Carry, AWindowSlidesWithoutACopy) {
  const Graph graph = primitives_of("x: f32[2, n, 8], past_h: f32[2, p, 8]", R"(
    all = concat([past_h, x], axis=1)
    next_h = all[:, -5:]
    y = sum(all * all, axis=[1]))",
                                    "y, next_h");
  EXPECT_THAT(to_text(plan_for(graph, carrying())), HasSubstr("in place"));
  const Carrier carrier(graph);
  Reference reference(graph, {Array(DType::f32, {2, 0, 8})});
  Block block(carrier.bytes_for({3, 5}));
  for (uint64_t i = 0; i < 40; ++i) {
    const Array x = uniform({2, static_cast<int64_t>(i % 3 + 1), 8}, -1, 1, Seed(i));
    const Ints dims = {x.shape()[1], reference.caches[0].shape()[1]};
    EXPECT_THAT(carrier.step(block, x, dims), IsClose(reference.step(x), {1e-5})) << i;
  }
  const Array x = uniform({2, 1, 8}, -1, 1);
  EXPECT_THAT(carrier.refusal(block, x, {1, 4}), HasSubstr("the earlier past_h is gone"));
  EXPECT_NO_THROW(carrier.step(block, x, {1, 0}));
}

TEST(Carry, ARecurrentStateStartsAsZerosAndKeepsItsShape) {
  const Graph graph = primitives_of("x: f32[n, 8], past_h: f32[n, 8]", R"(
    next_h = tanh(flip(past_h, axis=[1]) + x)
    y = next_h * past_h)",
                                    "y, next_h");
  const Carrier carrier(graph);
  Reference reference(graph, {Array(DType::f32, {3, 8})});
  Block block(carrier.bytes_for({4}));
  for (uint64_t i = 0; i < 3; ++i) {
    const Array x = uniform({3, 8}, -1, 1, Seed(i));
    EXPECT_THAT(carrier.step(block, x, {3}), IsClose(reference.step(x), {1e-6}));
  }
  EXPECT_THAT(carrier.refusal(block, uniform({4, 8}, -1, 1), {4}), HasSubstr("holds past_h with other dims"));
}

TEST(Carry, AStaticCacheIsWrittenByIndexUnlessItsOldValuesAreRead) {
  for (const auto& [read, how] : {std::pair("next_h", "in place"), {"next_h - past_h", "copied from"}}) {
    const Graph graph = primitives_of("x: i64[n], past_h: f32[6, 4]",
                                      fmt::format(R"(
      next_h = index_add(past_h, x, full([n, 4], 1.5, f32))
      y = {})",
                                                  read),
                                      "y, next_h");
    EXPECT_THAT(to_text(plan_for(graph, carrying())), HasSubstr(how));
    const Carrier carrier(graph);
    Reference reference(graph, {Array(DType::f32, {6, 4})});
    Block block(carrier.bytes_for({2}));
    for (const double index : {0, 3, -1, 3}) {
      const Array x = array_of(DType::i64, {2}, {index, 1});
      EXPECT_THAT(carrier.step(block, x, {2}), IsClose(reference.step(x), {}));
    }
    EXPECT_THAT(carrier.refusal(block, array_of(DType::i64, {2}, {1, 6}), {2}), HasSubstr("out of range"));
  }
}

TEST(Carry, ACacheBesideARecurrentStateCannotGoBack) {
  const Carrier carrier(primitives_of("x: f32[n], past_a: f32[p], past_h: f32[]", R"(
    next_a = concat([past_a, x], axis=0)
    next_h = past_h + sum(x)
    y = next_a * next_h)",
                                      "y, next_a, next_h"));
  Block block(carrier.bytes_for({2, 2}));
  const Array x = uniform({2}, 0, 1);
  carrier.step(block, x, {2, 0});
  for (const int64_t past : {0, 1})
    EXPECT_THAT(carrier.refusal(block, x, {2, past}), HasSubstr("the earlier past_h is gone"));
}

TEST(Carry, AnotherBatchReplacesTheCacheOnlyIfItsCallSucceeds) {
  const Carrier carrier(primitives_of("x: i64[b, h, n], past_a: f32[b, h, p]", R"(
    next_a = concat([past_a, cast(arange(2, 7), f32)[x]], axis=2)
    y = sum(next_a))",
                                      "y, next_a"));
  Block block(4096);
  carrier.step(block, Array(DType::i64, {2, 3, 1}), {2, 3, 1, 0});
  EXPECT_THAT(carrier.refusal(block, array_of(DType::i64, {1, 1, 1}, {5}), {1, 1, 1, 0}),
              HasSubstr("out of range"));
  EXPECT_THAT(carrier.refusal(block, Array(DType::i64, {3, 2, 1}), {3, 2, 1, 1}),
              HasSubstr("with other dims"));
  EXPECT_EQ(carrier.step(block, Array(DType::i64, {2, 3, 1}), {2, 3, 1, 1}).at(0).as_real(), 24);
  EXPECT_EQ(carrier.step(block, Array(DType::i64, {1, 1, 1}), {1, 1, 1, 0}).at(0).as_real(), 2);
}

TEST(Carry, AnyOtherGrowthIsCopied) {
  const Graph graph = primitives_of("x: f32[2, n], past_h: f32[2, p]", R"(
    next_h = concat([x, past_h * 2], axis=1)
    y = cumsum(next_h, axis=1))",
                                    "y, next_h");
  const Carrier carrier(graph);
  Reference reference(graph, {Array(DType::f32, {2, 0})});
  Block block(carrier.bytes_for({3, 9}));
  for (int64_t past = 0; past <= 9; past += 3) {
    const Array x = uniform({2, 3}, 0, 1, Seed(past));
    EXPECT_THAT(carrier.step(block, x, {3, past}), IsClose(reference.step(x), {1e-6}));
  }
}

TEST(Carry, AFirstStepFillsTheEncodersKeysAndTheLaterOnesLeaveThem) {
  const Graph graph = primitives_of("x: f32[n, 8], later: bool[], past_e: f32[e, 8], past_d: f32[p, 8]", R"(
    y, next_e, next_d = if later {
      d = concat([past_d, x], axis=0)
      yield matmul(softmax(matmul(x, past_e, transpose_y=true)), past_e) + sum(d, axis=[0]), full([0, 1], 0, f32), d
    } else {
      yield -x, concat([x, x * 2], axis=0), x
    })",
                                    "y, next_e, next_d");
  EXPECT_THAT(to_text(plan_for(graph, carrying())), Not(HasSubstr("copied")));
  const Compiled carried(graph, carrying()), plain(graph);
  Block block(4096);
  std::vector<Array> caches(2, Array(DType::f32, {0, 8}));
  for (uint64_t i = 0; i < 4; ++i) {
    const Array x = uniform({i == 0 ? 3 : 1, 8}, -1, 1, Seed(i)),
                later = array_of(DType::boolean, {}, {i > 0 ? 1.0 : 0.0});
    const Ints dims = {x.shape()[0], caches[0].shape()[0], caches[1].shape()[0]};
    Array y(DType::f32, x.shape());
    carried.executable().run(dims, {x.bytes().data(), later.bytes().data()}, {y.bytes().data()},
                             block.options());
    const std::vector<Array> expected = plain.run(concatenated({x, later}, caches));
    EXPECT_THAT(y, IsClose(expected[0], {1e-5, 1e-6})) << i;
    caches = {i == 0 ? expected[1] : caches[0], expected[2]};
  }
}

TEST(Carry, WrongPairsAreRefused) {
  const auto error_of = [](std::string_view body, const std::map<std::string, std::string>& carries,
                           Target target = Target::host) {
    try {
      make_plan(primitives_of("x: f32[n, d], past_h: f32[p, q]", body, "y, next_h"),
                {.target = target, .carries = carries});
    } catch (const UsageError& error) {
      return std::string(error.what());
    }
    return std::string("no error");
  };
  constexpr std::string_view same = "y = x\n next_h = past_h + 1";
  EXPECT_THAT(error_of(same, {{"state_*", "next_*"}}), HasSubstr("no input \"state_*\""));
  EXPECT_THAT(error_of(same, {{"past_*", "new_*"}}), HasSubstr("no output new_h"));
  EXPECT_THAT(error_of(same, {{"*", "next_h"}}), HasSubstr("gives the output next_h twice"));
  EXPECT_THAT(error_of(same, {{"past_h", "next_h"}}, Target::cuda), HasSubstr("needs a CPU"));
  EXPECT_THAT(error_of("y = x\n next_h = x + 1", {{"past_h", "next_h"}}), HasSubstr("one axis at most"));
  EXPECT_THAT(error_of("y = x\n next_h = cast(past_h, f16)", {{"past_h", "next_h"}}), HasSubstr("one dtype"));
  EXPECT_THAT(error_of(same, {{"past_h", "next_h"}}), Not(HasSubstr("--carry")));
}

}  // namespace
}  // namespace primfuse
