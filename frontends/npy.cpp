#include "frontends/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "frontends/files.h"
#include "ir/error.h"
#include "ir/saturating.h"

namespace primfuse {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr int64_t max_header_bytes = 65535;
constexpr size_t data_alignment = 64;

/// NumPy's name without the byte order, such as `f4`.
std::string type_code(DType dtype) {
  const char kind = is_real(dtype) ? 'f' : is_signed(dtype) ? 'i' : is_unsigned(dtype) ? 'u' : 'b';
  return fmt::format("{}{}", kind, byte_size(dtype));
}

DType dtype_of_code(std::string_view code) {
  for (const DTypeInfo& row : dtypes) {
    if (row.dtype != DType::bf16 && type_code(row.dtype) == code) return row.dtype;
  }
  fail("needs elements that are bool, integers or reals of up to 64 bits, got NumPy's {}", quoted_text(code));
}

struct Header {
  DType dtype = DType::f32;
  bool big_endian = false;
  bool fortran_order = false;
  Ints shape;
};

/// Reads the Python literal `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Ints> shape;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail("needs an array of numbers, got one of records");
        descr = string();
      } else if (key == "fortran_order") {
        fortran_order = boolean();
      } else if (key == "shape") {
        shape = tuple();
      } else {
        fail("the header has the unknown key {}", quoted_text(key));
      }
      accept(",");
    }
    if (!descr || !fortran_order || !shape) fail("the header needs descr, fortran_order and shape");
    const size_t order_marks = descr->find_first_of("<>|=") == 0 ? 1 : 0;
    return {dtype_of_code(descr->substr(order_marks)), descr->starts_with('>'), *fortran_order, *shape};
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    fail("the header is damaged: expected {} at {}", what, quoted_text(rest_.substr(0, 24)));
  }

  void expect(std::string_view token) {
    if (!accept(token)) expected(token);
  }

  std::string_view string() {
    if (!accept("'") && !accept("\"")) expected("a string");
    const size_t end = rest_.find_first_of("'\"");
    if (end == std::string_view::npos) expected("a closing quote");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) expected("True or False");
    return false;
  }

  Ints tuple() {
    Ints values;
    expect("(");
    while (!accept(")")) {
      int64_t& value = values.emplace_back();
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
      if (error != std::errc() || value < 0) expected("an extent");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote this after a long integer.
      accept(",");
    }
    return values;
  }

  std::string_view rest_;
};

/// The header's text, and the offset of the data that follows it.
std::pair<std::string, int64_t> read_header_text(const InputFile& file) {
  constexpr int64_t length_offset = magic.size() + 2;
  const std::string start = file.read(0, std::min(file.size(), length_offset));
  if (start.starts_with("PK")) fail("needs one array, got an .npz archive; write it with numpy.save");
  if (!start.starts_with(magic)) fail("it is not a .npy file, such as numpy.save writes");
  if (start.size() < length_offset) fail("it is cut off inside its header");
  const int version = static_cast<unsigned char>(start[magic.size()]);
  if (version < 1 || version > 3) fail("needs version 1, 2 or 3 of the .npy format, got {}", version);

  const int64_t text_offset = length_offset + (version == 1 ? 2 : 4);
  if (file.size() < text_offset) fail("it is cut off inside its header");
  uint32_t length = 0;
  file.read(length_offset, std::as_writable_bytes(std::span(&length, 1)).first(text_offset - length_offset));
  if (length > max_header_bytes) fail("the header is damaged: it claims to be {} bytes long", length);
  if (file.size() < text_offset + length) fail("it is cut off inside its header");
  return {file.read(text_offset, length), text_offset + length};
}

void check_size(const Header& header, int64_t bytes_present) {
  if (header.shape.size() > max_rank)
    fail("a tensor may have {} axes, got {}", max_rank, header.shape.size());
  const TensorType type{header.dtype, to_shape(header.shape)};
  int64_t count = 1;
  for (const int64_t extent : header.shape) count = saturating::multiply(count, extent);
  if (count > max_extent) fail("a tensor may have {} elements, and {} has more", max_extent, type);
  const int64_t bytes = count * byte_size(header.dtype);
  if (bytes != bytes_present) {
    fail("it is {}: {} needs {} bytes of data, got {}", bytes > bytes_present ? "cut off" : "too long", type,
         bytes, bytes_present);
  }
}

Array read_array(const InputFile& file) {
  const auto [text, data_offset] = read_header_text(file);
  const Header header = HeaderParser(text).parse();
  check_size(header, file.size() - data_offset);

  Array array(header.dtype, header.shape);
  const std::span<std::byte> bytes = array.bytes();
  file.read(data_offset, bytes);
  if (header.big_endian) {
    const size_t width = byte_size(header.dtype);
    for (size_t at = 0; at < bytes.size(); at += width) std::ranges::reverse(bytes.subspan(at, width));
  }
  if (header.dtype == DType::boolean) {
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  }
  if (!header.fortran_order || array.size() == 0) return array;
  Ints strides = dense_strides(Ints(header.shape.rbegin(), header.shape.rend()));
  std::ranges::reverse(strides);
  return array.strided(header.shape, 0, strides);
}

}  // namespace

Array read_npy(const std::filesystem::path& path) {
  try {
    return read_array(InputFile(path));
  } catch (const Error& error) {
    if (error.has_origin()) throw;
    throw Error(path.string(), error.what());
  }
}

void write_npy(const std::filesystem::path& path, const Array& array) {
  const Array stored = array.dtype() == DType::bf16 ? array.cast(DType::f32) : array;
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   byte_size(stored.dtype()) == 1 ? '|' : '<', type_code(stored.dtype()),
                                   joined(stored.shape()), stored.shape().size() == 1 ? "," : "");
  constexpr size_t preamble_bytes = magic.size() + 4;
  header.append(data_alignment - 1 - (preamble_bytes + header.size()) % data_alignment, ' ') += '\n';

  std::string contents(magic);
  contents += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  contents += header;
  contents.append(reinterpret_cast<const char*>(stored.bytes().data()), stored.bytes().size());
  write_file(path, contents);
}

}  // namespace primfuse
