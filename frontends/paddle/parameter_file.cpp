#include "frontends/paddle/parameter_file.h"

#include <algorithm>
#include <utility>

namespace primfuse::paddle {
namespace {

constexpr std::pair<uint64_t, DType> dtype_codes[] = {
    {0, DType::boolean}, {1, DType::i16}, {2, DType::i32}, {3, DType::i64}, {4, DType::f16},
    {5, DType::f32},     {6, DType::f64}, {20, DType::u8}, {21, DType::i8}, {22, DType::bf16}};

void collect_parameters(const Block& block, std::map<std::string, const Value*>& found) {
  for (const Op& op : block.ops) {
    if (op.parameter) found.emplace(*op.parameter, op.results.data());
    for (const Block& inner : op.blocks) collect_parameters(inner, found);
  }
}

class RecordReader {
 public:
  explicit RecordReader(const InputFile& file) : file_(file) {}

  int64_t offset() const { return offset_; }

  /// Gives where the bytes start.
  int64_t skip(uint64_t bytes) {
    const auto left = static_cast<uint64_t>(file_.size() - offset_);
    if (bytes > left) fail("the file ends within it, at least {} bytes short", bytes - left);
    return std::exchange(offset_, offset_ + static_cast<int64_t>(bytes));
  }

  /// Reads up to the elements.
  TensorType header() {
    expect_version();
    constexpr uint64_t max_levels = 16;
    const auto levels = number<uint64_t>();
    if (levels > max_levels) reject();
    for (uint64_t level = 0; level < levels; ++level) skip(number<uint64_t>());
    expect_version();
    const auto length = number<uint32_t>();
    const int64_t end = offset_ + length;
    TensorType type;
    if (varint() != dtype_tag) reject();
    const auto* code = std::ranges::find(dtype_codes, varint(), &std::pair<uint64_t, DType>::first);
    if (code == std::end(dtype_codes)) fail("the file has elements of a type that primfuse lacks there");
    type.dtype = code->second;
    while (offset_ < end) {
      if (varint() != dim_tag || type.rank() == max_rank) reject();
      type.shape.emplace_back(static_cast<int64_t>(varint()));
    }
    return type;
  }

 private:
  // The description of a tensor is a protobuf message of these two fields.
  static constexpr uint64_t dtype_tag = 0x08;
  static constexpr uint64_t dim_tag = 0x10;

  [[noreturn]] void reject() const {
    fail(
        "the file has no tensor there, near byte {}. It must be the one that paddle.jit.save wrote with the "
        "program, and not a .pdparams checkpoint",
        offset_);
  }

  template <typename T>
  T number() {
    T value{};
    file_.read(skip(sizeof value), std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  void expect_version() {
    if (number<uint32_t>() != 0) reject();
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = number<uint8_t>();
      value |= (byte & 0x7fU) << shift;
      if (byte < 0x80) return value;
    }
    reject();
  }

  const InputFile& file_;
  int64_t offset_ = 0;
};

bool matches(const TensorType& stored, const Value& declared) {
  return stored.dtype == declared.dtype &&
         std::ranges::equal(stored.shape, declared.dims, [](const Dim& extent, int64_t wanted) {
           return wanted < 0 ? provably_at_most(0, extent) : extent == wanted;
         });
}

}  // namespace

ParameterFile::ParameterFile(const std::filesystem::path& path, const Block& program) {
  std::map<std::string, const Value*> declared;
  collect_parameters(program, declared);
  if (declared.empty()) return;
  if (!std::filesystem::exists(path)) {
    fail("needs its {} parameters, such as {}, but there is no file {}", declared.size(),
         quoted_text(declared.begin()->first), path.string());
  }
  RecordReader reader(file_.emplace(path));
  for (const auto& [name, value] : declared) {
    try {
      const TensorType type = reader.header();
      if (!matches(type, *value)) {
        fail("the program needs {}[{}], but the file has {}; are both from one paddle.jit.save?",
             value->type_name, joined(value->dims), type);
      }
      const int64_t start = reader.skip(*(element_count(type.shape) * byte_size(type.dtype)).constant());
      records_.emplace(name, Record{type.dtype, *constant_values(type.shape), start});
    } catch (const Error& error) {
      throw Error(path.string(), fmt::format("parameter {}: {}", quoted_text(name), error.what()));
    }
  }
  if (reader.offset() < file_->size()) {
    throw Error(
        path.string(),
        fmt::format("{} bytes follow the program's last parameter, {}; are both from one paddle.jit.save?",
                    file_->size() - reader.offset(), quoted_text(declared.rbegin()->first)));
  }
}

Array ParameterFile::read(const std::string& name) {
  Record& record = records_.at(name);
  if (!record.array)
    record.array = Array::deferred(record.dtype, record.shape, file_->reader_at(record.offset));
  return *record.array;
}

}  // namespace primfuse::paddle
