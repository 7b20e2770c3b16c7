#include "frontends/files.h"

#include "frontends/load.h"
#include "frontends/npy.h"
#include "tests/onnx/fixtures.h"

namespace primfuse {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class Files : public testing::Test {
 protected:
  ScratchFolder folder_;
};

TEST_F(Files, ReplaceTheOldContents) {
  write_file(folder_ / "a", "the first and longer contents");
  write_file(folder_ / "a", "x\0y"s);
  EXPECT_EQ(read_file(folder_ / "a"), "x\0y"s);
}

TEST_F(Files, ALaterReadRefusesAnotherFileOfTheSameTimeAndSize) {
  write_file(folder_ / "a", "old");
  const auto read = InputFile(folder_ / "a").reader_at(0);
  const auto time = fs::last_write_time(folder_ / "a");
  write_file(folder_ / "a", "new");
  fs::last_write_time(folder_ / "a", time);
  std::byte bytes[3];
  EXPECT_THAT(error_of([&] { read(bytes); }), HasSubstr("has changed"));
}

TEST_F(Files, ErrorsGiveThePathAndTheReason) {
  const fs::path missing = folder_ / "missing/a";
  const auto says_why = AllOf(StartsWith(missing.string()), HasSubstr("No such file"));
  EXPECT_THAT(error_of([&] { read_file(missing); }), says_why);
  EXPECT_THAT(error_of([&] { write_file(missing, ""); }), says_why);
  EXPECT_THAT(error_of([&] { read_file(folder_ / "."); }), HasSubstr("Is a directory"));
}

TEST_F(Files, FailedWriteLeavesNothingBehind) {
  fs::create_directory(folder_ / "taken");
  EXPECT_THAT(error_of([&] { write_file(folder_ / "taken", "x"); }), HasSubstr("cannot write"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_ / "."), fs::directory_iterator()), 1);
}

TEST_F(Files, ModelsGoByExtensionInAnyCase) {
  write_file(folder_ / "a.PF", "func f(x: f32[n]) -> (y) {\n  y = relu(x)\n}\n");
  write_file(folder_ / "a.OnNx", "");
  EXPECT_EQ(load_model(folder_ / "a.PF").graph.inputs().size(), 1);
  EXPECT_THAT(error_of([&] { load_model(folder_ / "a.OnNx"); }), HasSubstr("needs an ONNX model"));
  EXPECT_THAT(error_of([&] { load_model(folder_ / "a.pt"); }), HasSubstr(".pf, .onnx or .json, got .pt"));
  EXPECT_THROW(load_model(folder_ / "a.PF", {{.dims = {{"m", {1, 1}}}}}), UsageError);
}

class Npy : public Files {
 protected:
  static std::string file(const std::string& header, const std::string& data, char version = 1) {
    const std::string length = static_cast<char>(header.size()) + std::string(version == 1 ? 1 : 3, '\0');
    return "\x93NUMPY"s + version + '\0' + length + header + data;
  }
  static std::string header(std::string_view descr, std::string_view shape,
                            std::string_view order = "False") {
    return fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", descr, order, shape);
  }

  Array read(const std::string& contents) {
    write_file(path_, contents);
    return read_npy(path_);
  }
  std::string error(const std::string& contents) {
    return error_of([&] { read(contents); });
  }

  fs::path path_ = folder_ / "a.npy";
};

TEST_F(Npy, EveryDTypeAndShapeComesBack) {
  for (const DTypeInfo& row : dtypes) {
    for (const Ints& shape : {Ints{}, Ints{5}, Ints{2, 0}, Ints{2, 3, 4}}) {
      const Array array = counting(shape).cast(row.dtype);
      write_npy(path_, array);
      EXPECT_EQ(read_npy(path_), row.dtype == DType::bf16 ? array.cast(DType::f32) : array) << row.name;
    }
  }
}

TEST_F(Npy, IsWrittenAsNumPyWritesIt) {
  write_npy(path_, array_of(DType::i16, {2}, {1, -1}));
  const std::string text = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  EXPECT_EQ(read_file(path_), file(fmt::format("{:117}\n", text), "\x01\x00\xff\xff"s));
}

TEST_F(Npy, ReadsEachVersion) {
  for (const char version : {1, 2, 3}) {
    EXPECT_EQ(rounded_text(read(file(header("'|u1'", "(2,)"), "\x07\x09", version))), "u8[2] 7 9");
  }
}

TEST_F(Npy, ReadsBigEndianFortranOrder) {
  const std::string columns = "\0\1\0\4\0\2\0\5\0\3\1\0"s;
  EXPECT_EQ(rounded_text(read(file(header("'>i2'", "(2, 3)", "True"), columns))), "i16[2, 3] 1 2 3 4 5 256");
}

TEST_F(Npy, AnyByteButZeroIsTrue) {
  EXPECT_EQ(read(file(header("'|b1'", "(2,)"), "\0\xff"s)), bools({2}, {0, 1}));
}

TEST_F(Npy, EveryCutIsAnError) {
  const std::string whole = file(header("'<f4'", "(2,)"), "12345678");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(error(whole.substr(0, size)), StartsWith(path_.string() + ": it is")) << size;
  }
}

TEST_F(Npy, WrongFilesAreExplained) {
  EXPECT_THAT(error("1.0, 2.0\n"), HasSubstr("not a .npy file"));
  EXPECT_THAT(error("PK\3\4"), HasSubstr(".npz"));
  EXPECT_THAT(error(file("{}", "", 4)), HasSubstr("version 1, 2 or 3"));
  EXPECT_THAT(error(file("{}", "")), HasSubstr("needs descr"));
  EXPECT_THAT(error(file(header("'<c8'", "()"), "12345678")), HasSubstr("\"c8\""));
  EXPECT_THAT(error(file(header("[('a', '<f4')]", "()"), "1234")), HasSubstr("records"));
  EXPECT_THAT(error(file(header("'<f4'", "(-1,)"), "")), HasSubstr("expected an extent"));
  EXPECT_THAT(error(file(header("'<f4'", "()"), "12345")), HasSubstr("needs 4 bytes of data, got 5"));
  EXPECT_THAT(error(file(header("'<f8'", "(2000000000,)"), "")), HasSubstr("cut off"));
  EXPECT_THAT(error(file(header("'<f4'", "(4294967296, 4294967296)"), "")), HasSubstr("has more"));
  EXPECT_THAT(error("\x93NUMPY\2\0\xff\xff\xff\xff"s), HasSubstr("header is damaged"));
}

}  // namespace
}  // namespace primfuse
