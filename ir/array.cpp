#include "ir/array.h"

#include <algorithm>
#include <cstring>

#include "ir/error.h"
#include "ir/saturating.h"

namespace primfuse {
namespace {

int64_t checked_size(const Ints& shape) {
  int64_t size = 1;
  for (const int64_t extent : shape) {
    if (extent < 0 || extent > max_extent) fail("the shape [{}] has an impossible extent", joined(shape));
    size = saturating::multiply(size, extent);
  }
  if (size > max_extent) fail("the shape [{}] has more than {} elements", joined(shape), max_extent);
  return size;
}

/// Returns the end of what it wrote.
template <size_t Bytes>
std::byte* copy_strided(std::byte* to, const std::byte* from, std::span<const int64_t> shape,
                        std::span<const int64_t> strides) {
  if (shape.empty()) return std::copy_n(from, Bytes, to);
  for (int64_t i = 0; i < shape[0]; ++i) {
    const std::byte* next = from + i * strides[0] * static_cast<int64_t>(Bytes);
    if (shape.size() == 1) {
      std::memcpy(to, next, Bytes);
      to += Bytes;
    } else {
      to = copy_strided<Bytes>(to, next, shape.subspan(1), strides.subspan(1));
    }
  }
  return to;
}

}  // namespace

Array::Array(DType dtype, Ints shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(checked_size(shape_)),
      storage_(std::make_shared<Storage>(std::vector<std::byte>(size_ * byte_size(dtype)))) {}

Array Array::deferred(DType dtype, Ints shape, Fill fill) {
  constexpr size_t least_deferred_bytes = 1U << 16U;
  Array array(dtype, std::move(shape));
  fill(array.bytes());
  if (const size_t bytes = array.bytes().size(); bytes >= least_deferred_bytes)
    *array.storage_ = {.deferral = {{std::move(fill), bytes, array.hash(), array.uniform()}}};
  return array;
}

void Array::Storage::end_deferral() {
  bytes.resize(deferral->bytes);
  deferral->fill(bytes);
  deferral.reset();
}

Array Array::loaded() const {
  // Each slice of a weight asks for all of it. Slices in a row share the last copy, and a weight that is
  // asked for again and again stays in memory.
  constexpr int most_copies = 8;
  thread_local std::weak_ptr<Storage> last;
  thread_local std::shared_ptr<Storage> copy;
  if (!storage_->deferral) return *this;
  if (last.lock() != storage_) {
    if (++storage_->deferral->copies > most_copies) return *this;
    last = storage_;
    copy = std::make_shared<Storage>(*storage_);
  }
  Array result = *this;
  result.storage_ = copy;
  return result;
}

Array Array::of(DType dtype, Ints shape, std::span<const Scalar> values) {
  Array array(dtype, std::move(shape));
  if (array.size() != std::ssize(values))
    fail("{} needs {} values, got {}", array.type(), array.size(), values.size());
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, values[i]);
  return array;
}

Array Array::reshaped(Ints shape) const {
  invariant(checked_size(shape) == size_, "a reshape keeps the element count");
  Array result = *this;
  result.shape_ = std::move(shape);
  return result;
}

Array Array::cast(DType to) const {
  if (to == dtype_) return *this;
  Array result(to, shape_);
  for (int64_t i = 0; i < size_; ++i) result.set(i, at(i));
  return result;
}

Array Array::strided(Ints shape, int64_t offset, const Ints& strides) const {
  Array result(dtype_, std::move(shape));
  if (result.size_ == 0) return result;
  const int bytes = byte_size(dtype_);
  const auto copy = bytes == 1   ? copy_strided<1>
                    : bytes == 2 ? copy_strided<2>
                    : bytes == 4 ? copy_strided<4>
                                 : copy_strided<8>;
  copy(result.bytes().data(), this->bytes().data() + offset * bytes, result.shape_, strides);
  return result;
}

std::optional<Scalar> Array::uniform() const {
  if (size_ == 0) return std::nullopt;
  if (storage_->deferral) return storage_->deferral->uniform;
  const std::span all = bytes();
  const bool repeats = std::equal(all.begin() + byte_size(dtype_), all.end(), all.begin());
  return repeats ? std::optional(at(0)) : std::nullopt;
}

bool Array::operator==(const Array& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_) return false;
  return storage_ == other.storage_ ||
         (hash() == other.hash() && std::ranges::equal(loaded().bytes(), other.loaded().bytes()));
}

size_t Array::hash() const {
  if (storage_->deferral) return storage_->deferral->hash;
  constexpr size_t sample = 512;
  const std::string_view all(reinterpret_cast<const char*>(bytes().data()), bytes().size());
  const std::hash<std::string_view> of;
  return of(all.substr(0, sample)) + 3 * of(all.substr(all.size() / 2, sample)) + all.size();
}

Ints dense_strides(const Ints& shape) { return *constant_values(dense_strides(to_shape(shape))); }

}  // namespace primfuse
