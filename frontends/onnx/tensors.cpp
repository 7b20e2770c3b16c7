#include "frontends/onnx/tensors.h"

#include <onnx.pb.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "frontends/files.h"
#include "frontends/onnx/narrow_types.h"
#include "ir/error.h"
#include "ir/saturating.h"

namespace primfuse {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

static_assert(std::endian::native == std::endian::little);

TensorType stored_type(const TensorProto& tensor, DType dtype) {
  if (tensor.dims_size() > max_rank) fail("a tensor may have {} axes, got {}", max_rank, tensor.dims_size());
  const Ints shape(tensor.dims().begin(), tensor.dims().end());
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0 || extent > max_extent) fail("the shape [{}] has an impossible extent", joined(shape));
    count = saturating::multiply(count, extent);
  }
  if (count > max_extent) fail("the shape [{}] has more than {} elements", joined(shape), max_extent);
  return {dtype, to_shape(shape)};
}

int64_t size_of(const TensorType& type) { return *element_count(type.shape).constant(); }
int64_t bytes_of(const TensorType& type) { return size_of(type) * byte_size(type.dtype); }
Array allocate(const TensorType& type) { return {type.dtype, *constant_values(type.shape)}; }

void check_bytes(const TensorType& type, int64_t bytes) {
  if (bytes != bytes_of(type)) fail("{} needs {} bytes of data, got {}", type, bytes_of(type), bytes);
}

Array read_raw(const std::string& raw, const TensorType& type) {
  check_bytes(type, std::ssize(raw));
  Array array = allocate(type);
  std::ranges::copy(std::as_bytes(std::span(raw)), array.bytes().begin());
  return array;
}

/// Each value holds the bits of one element in its low bytes.
template <typename Value>
Array read_field(const google::protobuf::RepeatedField<Value>& values, const TensorType& type) {
  if (values.size() != size_of(type)) fail("{} needs {} values, got {}", type, size_of(type), values.size());
  Array array = allocate(type);
  const int width = byte_size(type.dtype);
  std::byte* next = array.bytes().data();
  for (const Value& value : values) {
    std::memcpy(next, &value, width);
    next += width;
  }
  return array;
}

Array read_typed(const TensorProto& tensor, const TensorType& type) {
  switch (type.dtype) {
    case DType::f32: return read_field(tensor.float_data(), type);
    case DType::f64: return read_field(tensor.double_data(), type);
    case DType::i64: return read_field(tensor.int64_data(), type);
    case DType::u32:
    case DType::u64: return read_field(tensor.uint64_data(), type);
    default: return read_field(tensor.int32_data(), type);
  }
}

const std::string* external_entry(const TensorProto& tensor, std::string_view key) {
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == key) return &entry.value();
  }
  return nullptr;
}

int64_t external_number(const TensorProto& tensor, std::string_view key, int64_t fallback) {
  const std::string* text = external_entry(tensor, key);
  if (!text) return fallback;
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), value);
  if (error != std::errc() || end != text->data() + text->size() || value < 0) {
    fail("the {} of its external data needs to be a count of bytes, got {}", key, quoted_text(*text));
  }
  return value;
}

bool stays_inside(const fs::path& relative) {
  return !relative.empty() && relative.is_relative() && *relative.lexically_normal().begin() != "..";
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path result = fs::canonical(path, error);
  if (error) fail("cannot read its external data, {}: {}", path.string(), error.message());
  return result;
}

}  // namespace

DType dtype_of_onnx(int64_t data_type) {
  switch (data_type) {
    case TensorProto::BOOL: return DType::boolean;
    case TensorProto::INT8: return DType::i8;
    case TensorProto::INT16: return DType::i16;
    case TensorProto::INT32: return DType::i32;
    case TensorProto::INT64: return DType::i64;
    case TensorProto::UINT8: return DType::u8;
    case TensorProto::UINT16: return DType::u16;
    case TensorProto::UINT32: return DType::u32;
    case TensorProto::UINT64: return DType::u64;
    case TensorProto::FLOAT16: return DType::f16;
    case TensorProto::BFLOAT16: return DType::bf16;
    case TensorProto::FLOAT: return DType::f32;
    case TensorProto::DOUBLE: return DType::f64;
    default: break;
  }
  const bool is_named = data_type >= TensorProto::DataType_MIN && data_type <= TensorProto::DataType_MAX;
  fail("needs bool, an integer type of 8 to 64 bits or a real type of 16 to 64 bits, got {}",
       is_named ? TensorProto::DataType_Name(static_cast<int>(data_type))
                : fmt::format("the unknown type {}", data_type));
}

Array TensorReader::read(const TensorProto& tensor) {
  const NarrowType* narrow = narrow_type_of(tensor.data_type());
  const TensorType type = stored_type(tensor, narrow ? narrow->dtype : dtype_of_onnx(tensor.data_type()));
  // int32_data has a value for each packed byte, unless an element could straddle two.
  if (!narrow || narrow->bits == 8 || (8 % narrow->bits != 0 && tensor.int32_data_size() > 0))
    return read_as(tensor, type);
  const Array packed = [&] {
    try {
      return read_as(tensor, {DType::u8, {(size_of(type) * narrow->bits + 7) / 8}});
    } catch (const Error& error) {
      fail("{}{} is packed, and {}", narrow->name, type.shape, error.what());
    }
  }();
  const auto unpack = [packed, narrow](std::span<std::byte> codes) {
    unpack_bits(packed.loaded().bytes(), narrow->bits, is_signed(narrow->dtype), codes);
  };
  return Array::deferred(type.dtype, *constant_values(type.shape), unpack);
}

Array TensorReader::read_as(const TensorProto& tensor, const TensorType& type) {
  Array array = tensor.data_location() == TensorProto::EXTERNAL ? read_external(tensor, type)
                : tensor.has_raw_data()                         ? read_raw(tensor.raw_data(), type)
                                                                : read_typed(tensor, type);
  if (type.dtype == DType::boolean) {
    for (std::byte& byte : array.bytes()) byte = std::min(byte, std::byte{1});
  }
  return array;
}

Array TensorReader::read_external(const TensorProto& tensor, const TensorType& type) {
  const std::string* location = external_entry(tensor, "location");
  if (!location) fail("its external data has no location");
  const int64_t offset = external_number(tensor, "offset", 0);
  check_bytes(type, external_number(tensor, "length", bytes_of(type)));

  const fs::path path = locate(*location);
  const InputFile file(path);
  if (offset > file.size() - bytes_of(type)) {
    fail("{} needs {} bytes from offset {}, but {} is cut off after {}", type, bytes_of(type), offset,
         path.string(), file.size());
  }
  if (std::ranges::count(external_files_, path) == 0) external_files_.push_back(path);
  return Array::deferred(type.dtype, *constant_values(type.shape), file.reader_at(offset));
}

/// A model must not be able to copy other files of the machine into a library. Download caches keep the
/// model and its data as links into one store, so the folder that the model really is in counts too.
fs::path TensorReader::locate(const std::string& location) const {
  const auto refuse = [&](std::string_view what) {
    fail("external data needs to be inside the model's folder, got {}{}", what, quoted_text(location));
  };
  if (!stays_inside(location) || location.find('\0') != std::string::npos) refuse("");
  fs::path path = model_.parent_path() / fs::path(location).lexically_normal();
  const fs::path target = resolved(path);
  if (!stays_inside(target.lexically_relative(resolved(model_.parent_path() / "."))) &&
      !stays_inside(target.lexically_relative(resolved(model_).parent_path()))) {
    refuse("a link out of it at ");
  }
  return path;
}

}  // namespace primfuse
