#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ir/scalar.h"
#include "ir/tensor_type.h"

namespace primfuse {

/// A dense row-major tensor in memory. Copies share their elements, so write only to one just made.
class Array {
 public:
  /// Zeros. Throws Error if an extent is negative or there are more than max_extent elements.
  Array(DType dtype, Ints shape);
  /// Each value is cast to `dtype`.
  static Array of(DType dtype, Ints shape, std::span<const Scalar> values);
  /// `fill` writes all the bytes, the same each time. A large array does not keep them until it is read, so
  /// a model's weights can wait in their file.
  using Fill = std::function<void(std::span<std::byte>)>;
  static Array deferred(DType dtype, Ints shape, Fill fill);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  TensorType type() const { return {dtype_, to_shape(shape_)}; }
  int64_t size() const { return size_; }

  /// Aligned for any dtype.
  std::span<const std::byte> bytes() const { return storage_->filled(); }
  std::span<std::byte> bytes() { return storage_->filled(); }
  /// The same elements. Reading a deferred array through this one leaves the array itself unread.
  Array loaded() const;
  /// The same for all the arrays that share their elements.
  const void* identity() const { return storage_.get(); }

  Scalar at(int64_t index) const { return Scalar::load(dtype_, bytes().data() + index * byte_size(dtype_)); }
  void set(int64_t index, Scalar value) {
    value.cast(dtype_).store(bytes().data() + index * byte_size(dtype_));
  }

  /// The same elements, not copied.
  Array reshaped(Ints shape) const;
  Array cast(DType to) const;
  /// A copy whose element i is this array's flat element offset + sum(i[axis] * strides[axis]).
  Array strided(Ints shape, int64_t offset, const Ints& strides) const;
  /// The value of every element, if there are any and all have the same bits.
  std::optional<Scalar> uniform() const;

  /// Of type and bits.
  bool operator==(const Array& other) const;
  /// Of a sample of the bits, so it is quick at any size.
  size_t hash() const;

 private:
  struct Storage {
    /// What is known of a deferred array without its bytes.
    struct Deferral {
      Fill fill;
      size_t bytes, hash;
      std::optional<Scalar> uniform;
      int copies = 0;
    };

    std::vector<std::byte> bytes;
    std::optional<Deferral> deferral;

    std::span<std::byte> filled() {
      if (deferral) end_deferral();
      return bytes;
    }
    void end_deferral();
  };

  DType dtype_;
  Ints shape_;
  int64_t size_;
  std::shared_ptr<Storage> storage_;
};

Ints dense_strides(const Ints& shape);

}  // namespace primfuse
