// The object that holds the weights. The large cases repeat one array, so they need no memory.
#include "aot/objects/weights.h"

#include "aot/compile.h"
#include "aot/objects/archive.h"
#include "aot/workers/temporary_folder.h"
#include "tests/support/programs.h"

namespace primfuse {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

std::vector<Array> mebibytes(size_t count) { return {count, Array(DType::u8, {1024, 1024})}; }

/// The table of sections, which lies before the weights.
std::string sections_of(const NamedFile& object) {
  const TemporaryFolder folder;
  write_files({{object.name, object.contents}}, folder.path());
  return run_command({"env", "LC_ALL=C", "readelf", "--sections", "--wide", folder / object.name}).output;
}

TEST(Weights, AreOrdinaryDataWhileTheyFit) {
  for (const Target target : {Target::x86_64, Target::aarch64}) {
    EXPECT_THAT(sections_of(weights_object("m", mebibytes(1024), target)),
                ContainsRegex(R"(\.rodata .* 40000000 00 +A )"));
  }
}

TEST(Weights, LieOutOfTheCodesWayIfLarge) {
  EXPECT_THAT(sections_of(weights_object("m", mebibytes(5120), Target::x86_64)),
              ContainsRegex(R"(\.lrodata .* 140000000 00 +Al )"));
  EXPECT_THAT(sections_of(weights_object("m", mebibytes(3072), Target::aarch64)),
              ContainsRegex(R"(\.ldata .* c0000000 00 +WA )"));
}

TEST(Weights, ReachTheArchiveWithoutACopy) {
  const std::vector<Array> constants = mebibytes(9500);
  const NamedFile object = weights_object("m", constants, Target::x86_64);
  const NamedFile archive = make_archive("libm.a", {object}, x86_linux);
  EXPECT_THAT(archive.contents, HasSubstr(fmt::format("{}`\n", object.size())));
  ASSERT_EQ(archive.tail.size(), constants.size());
  EXPECT_EQ(archive.tail.back().bytes().data(), constants.back().bytes().data());
}

TEST(Weights, AreRefusedBeyondWhatLinks) {
  EXPECT_THAT(
      [] { weights_object("m", mebibytes(9501), Target::x86_64); },
      testing::ThrowsMessage<Error>(HasSubstr("at most 9500 MiB of weights, but the model has 9501")));
  EXPECT_THAT([] { weights_object("m", mebibytes(3901), Target::aarch64); },
              testing::ThrowsMessage<Error>(HasSubstr("aarch64 holds at most 3900 MiB")));
}

}  // namespace
}  // namespace primfuse
