#pragma once

#include <unistd.h>

#include <filesystem>

#include "decomp/decompose.h"
#include "frontends/text/text.h"
#include "tests/ir/helpers.h"

namespace primfuse {

/// Parses texts as the file `m.pf` in a folder of the test's own.
class TextTest : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  Program parse(std::string_view source, const Bindings& bindings = {}) const {
    return parse_text(source, folder / "m.pf", bindings);
  }

  static Graph primitives(const Program& program) { return decompose(program.graph, program.rules); }

  std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) / fmt::format("primfuse-text-{}", getpid());
};

/// A func of its own and a caller, with most of the syntax.
inline constexpr std::string_view block_source = R"(version 1
# An earlier func is a composite.
func rms(x: f32[n, d]) -> (y) {
  y = x * rsqrt(mean(x * x, axis=[-1], keepdim=true) + 1e-6)
}
func block(a: f16[n, 4], b: f16[n, 4], bias: f16[4]) -> (y, mu) {
  z, mu, var = layer_norm(a, none, bias, epsilon=1e-5, begin_norm_axis=1)
  y = relu(stack([z, cast(rms(cast(b, f32)), f16)], axis=-1))
})";

}  // namespace primfuse
