#include "aot/tuning.h"

#include <gmock/gmock.h>

#include "aot/objects/kernel_files.h"
#include "aot/stages.h"
#include "decomp/decompose.h"
#include "frontends/text/text.h"

namespace primfuse {
namespace {

/// The loops of a softmax on AVX2, under a tuning file with one entry for it. The entry has the id that the
/// first release gave this kernel, so a change to a kernel's text fails here and needs a migration.
std::string loops_with(const std::string& settings, std::string_view variant = "avx2") {
  const Program program =
      parse_text("func soft(x: f32[n, 256]) -> (y) { y = softmax(x, axis=-1) }", "soft.pf");
  const CompileOptions options{
      .target = Target::x86_64,
      .tuning =
          parse_tuning("primfuse-tuning 1\navx2 903d1d3ad9401b31 schedule=auto " + settings, "soft.tuning"),
      .warn = [](const std::string& warning) { ADD_FAILURE() << warning; }};
  const Plan plan = make_plan(decompose(program.graph, program.rules), plan_options(options));
  const std::string versions =
      kernel_files(plan, "soft", {&variant_named(variant)}, Emit::statement, options).at(0).contents;
  return versions.substr(versions.rfind("otherwise, where"));  // The one for ordinary sizes.
}

TEST(Tuning, AReleasedEntryReachesTheSchedule) {
  using testing::HasSubstr;
  using testing::Not;
  const std::string plain = loops_with("");
  const std::string tuned = loops_with("interleave=2 task_work=16384");
  // Two vectors of 8 go side by side, and not four.
  EXPECT_THAT(plain, HasSubstr("float32x32"));
  EXPECT_THAT(tuned, Not(HasSubstr("float32x32")));
  EXPECT_THAT(tuned, HasSubstr("float32x16"));
  // A task takes at least 3 rows, and not 12.
  EXPECT_THAT(plain, HasSubstr("s0/12,"));
  EXPECT_THAT(tuned, HasSubstr("s0/3,"));
  // A CPU that chooses an extension of AVX2 still takes the entry.
  EXPECT_THAT(loops_with("task_work=16384", "avxvnni"), HasSubstr("s0/3,"));
}

}  // namespace
}  // namespace primfuse
