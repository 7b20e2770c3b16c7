// Calls a compiled model, as a shared object, on arrays of any framework.

#include <dlfcn.h>
#include <fmt/format.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

#include "ir/error.h"
#include "python/native/module.h"
#include "runtime/pf_runtime.h"

namespace primfuse::python {
namespace {

std::string dtype_text(int code, int bits) {
  if (code == PF_BOOL) return "bool";
  const char* kind = code == PF_INT      ? "i"
                     : code == PF_UINT   ? "u"
                     : code == PF_FLOAT  ? "f"
                     : code == PF_BFLOAT ? "bf"
                                         : "other";
  return fmt::format("{}{}", kind, bits);
}

/// An array that the caller owns. It stays valid during the life of this.
class Borrowed {
 public:
  /// Nothing if the object offers neither a buffer nor DLPack.
  template <typename... Access>
  static std::optional<Borrowed> from(nb::handle object) {
    nb::ndarray<Access...> array;
    if (nb::try_cast(object, array, /*convert=*/false))
      return Borrowed(nb::ndarray<nb::ro>(array), array.dtype().code);
    // NumPy exports no bfloat16, which is not one of its own dtypes.
    if (nb::hasattr(object, "__array_interface__") &&
        nb::str(nb::getattr(object, "dtype", nb::none())).equal(nb::str("bfloat16")) &&
        nb::try_cast(object.attr("view")("uint16"), array, /*convert=*/false))
      return Borrowed(nb::ndarray<nb::ro>(array), PF_BFLOAT);
    return std::nullopt;
  }

  void* data() const { return const_cast<void*>(array_.data()); }
  size_t bytes() const { return array_.nbytes(); }
  std::span<const int64_t> shape() const { return {array_.shape_ptr(), array_.ndim()}; }
  bool is_on(bool gpu) const {
    return array_.device_type() == (gpu ? nb::device::cuda::value : nb::device::cpu::value);
  }

  bool has_dtype_and_rank(const pf_tensor_info& info) const {
    return code_ == info.dtype_code && array_.dtype().bits == info.dtype_bits && array_.ndim() == info.rank;
  }

  bool is_dense() const {
    if (array_.size() == 0) return true;
    int64_t dense = 1;
    for (size_t axis = array_.ndim(); axis-- > 0; dense *= shape()[axis]) {
      if (shape()[axis] != 1 && array_.stride(axis) != dense) return false;
    }
    return reinterpret_cast<uintptr_t>(data()) % array_.itemsize() == 0;
  }

  std::string type() const {
    return fmt::format("{}[{}]", dtype_text(code_, array_.dtype().bits), fmt::join(shape(), ", "));
  }

 private:
  Borrowed(nb::ndarray<nb::ro> array, int code) : array_(std::move(array)), code_(code) {}

  nb::ndarray<nb::ro> array_;
  int code_;
};

bool is_found(const pf_tensor_info& info) {
  return std::count(info.dims, info.dims + info.rank, PF_FOUND) > 0;
}

nb::tuple tuple_of(std::span<const int64_t> extents) {
  nb::list all;
  for (const int64_t extent : extents) all.append(extent);
  return nb::tuple(all);
}

/// The pf_options of one call, which also receive its error.
struct CallOptions : pf_options {
  CallOptions() : pf_options{} {
    message[0] = 0;
    error_message = message.data();
    error_message_bytes = message.size();
  }
  CallOptions(const CallOptions&) = delete;
  CallOptions& operator=(const CallOptions&) = delete;
  ~CallOptions() = default;

  void check(pf_status status) const {
    if (status != PF_OK) fail("{}", message.data());
  }

  std::array<char, 1024> message;
};

/// An output whose shape depends on data. The call allocates it.
struct FoundOutput : pf_result {
  FoundOutput() : pf_result{} {}
  FoundOutput(const FoundOutput&) = delete;
  FoundOutput& operator=(const FoundOutput&) = delete;
  ~FoundOutput() { std::free(data); }
};

class Library {
 public:
  Library(const std::string& path, const std::string& name, const std::optional<std::string>& weights)
      : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)), name_(name) {
    if (!handle_) fail("{}", dlerror());
    info_ = function<const pf_model_info*()>("info")();
    run_ = function<Run>("run");
    output_shape_ = function<OutputShape>("output_shape");
    for (const pf_tensor_info& tensor : inputs()) axes_ += tensor.rank;
    for (const pf_tensor_info& tensor : outputs()) axes_ += tensor.rank;
    CallOptions options;
    options.weights_path = weights ? weights->c_str() : nullptr;
    options.check(function<pf_status(const pf_options*, pf_instance**)>("create")(&options, &instance_));
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() { function<void(pf_instance*)>("destroy")(instance_); }

  nb::list input_ports() const { return ports(inputs()); }
  nb::list output_ports() const { return ports(outputs()); }
  bool is_on_gpu() const { return info_->on_gpu != 0; }

  nb::list dim_names() const {
    nb::list names;
    for (const pf_dim_info& dim : std::span(info_->dims, info_->dim_count)) names.append(dim.name);
    return names;
  }

  size_t carry_bytes(const nb::dict& given) const {
    return function<size_t(const void*)>("carry_bytes")(dims_of(given, {}).data());
  }

  nb::list run(const nb::tuple& arguments, const nb::dict& given_dims, nb::handle densify,
               nb::handle allocate, int threads, uint64_t seed, nb::handle carry) const {
    std::vector<Borrowed> arrays;
    arrays.reserve(inputs().size() + outputs().size() + 1);
    for (size_t i = 0; i < inputs().size(); ++i) arrays.push_back(input_array(i, arguments[i], densify));
    const std::vector<int64_t> dims = dims_of(given_dims, arrays);
    std::vector<int64_t> extents(axes_ + 1);
    info_->extents(dims.data(), extents.data());
    const int64_t* next = extents.data();
    const auto next_shape = [&](const pf_tensor_info& info) {
      return std::span(std::exchange(next, next + info.rank), info.rank);
    };

    std::vector<void*> pointers;
    pointers.reserve(arrays.capacity());
    for (size_t i = 0; i < inputs().size(); ++i) {
      require_shape("input", inputs()[i], arrays[i], next_shape(inputs()[i]));
      pointers.push_back(arrays[i].data());
    }
    nb::list results;
    std::vector<std::unique_ptr<FoundOutput>> found(outputs().size());
    for (size_t i = 0; i < outputs().size(); ++i) {
      const std::span<const int64_t> shape = next_shape(outputs()[i]);
      if (is_found(outputs()[i])) {
        if (is_on_gpu())
          fail("on a GPU, only C can take the output {}, whose shape depends on data", outputs()[i].name);
        results.append(nb::none());
        pointers.push_back(static_cast<pf_result*>((found[i] = std::make_unique<FoundOutput>()).get()));
      } else {
        results.append(allocate(i, tuple_of(shape)));
        pointers.push_back(arrays.emplace_back(output_array(i, results[i], shape)).data());
      }
    }
    pointers.push_back(nullptr);  // An empty struct has a placeholder.

    CallOptions options;
    options.instance = instance_;
    options.threads = threads;
    options.seed = seed;
    if (!carry.is_none()) {
      const Borrowed& block = arrays.emplace_back(carry_block(carry));
      options.carry = block.data();
      options.carry_bytes = block.bytes();
    }
    {
      const nb::gil_scoped_release released;
      options.check(run_(dims.data(), static_cast<void*>(pointers.data()),
                         static_cast<void*>(&pointers[inputs().size()]), &options));
    }
    for (size_t i = 0; i < found.size(); ++i) {
      if (!found[i]) continue;
      const std::span<const int64_t> shape(found[i]->shape, outputs()[i].rank);
      results[i] = allocate(i, tuple_of(shape));
      const Borrowed array = output_array(i, results[i], shape);
      std::copy_n(static_cast<const char*>(found[i]->data), array.bytes(), static_cast<char*>(array.data()));
    }
    return results;
  }

 private:
  using Run = pf_status(const void* dims, const void* inputs, const void* outputs, const pf_options*);
  using OutputShape = int(const void* dims, int output, int64_t* shape);

  struct Closer {
    void operator()(void* handle) const { dlclose(handle); }
  };

  template <typename Signature>
  Signature* function(std::string_view suffix) const {
    return reinterpret_cast<Signature*>(dlsym(handle_.get(), (name_ + "_" + std::string(suffix)).c_str()));
  }

  std::span<const pf_tensor_info> inputs() const {
    return {info_->inputs, info_->inputs + info_->input_count};
  }
  std::span<const pf_tensor_info> outputs() const {
    return {info_->outputs, info_->outputs + info_->output_count};
  }

  static nb::list ports(std::span<const pf_tensor_info> tensors) {
    nb::list all;
    for (const pf_tensor_info& each : tensors)
      all.append(nb::make_tuple(each.name, each.type, dtype_text(each.dtype_code, each.dtype_bits)));
    return all;
  }

  void require_type(const char* role, const pf_tensor_info& info, const Borrowed& array) const {
    if (!array.has_dtype_and_rank(info))
      fail("the {} {} must be {}, but is {}", role, info.name, info.type, array.type());
    if (!array.is_on(is_on_gpu()))
      fail("the {} {} must be on the {}", role, info.name, is_on_gpu() ? "GPU" : "CPU");
  }

  static void require_shape(const char* role, const pf_tensor_info& info, const Borrowed& array,
                            std::span<const int64_t> shape) {
    if (std::ranges::equal(array.shape(), shape)) return;
    fail("the {} {} must be {}, which is [{}] in this call, but is {}", role, info.name, info.type,
         fmt::join(shape, ", "), array.type());
  }

  Borrowed input_array(size_t position, nb::handle given, nb::handle densify) const {
    const pf_tensor_info& info = inputs()[position];
    std::optional<Borrowed> array = Borrowed::from<nb::ro>(given);
    if (array) require_type("input", info, *array);
    // PyTorch may keep a tensor's sign apart from its memory.
    const bool is_negated = nb::hasattr(given, "is_neg") && nb::cast<bool>(given.attr("is_neg")());
    if (array && array->is_dense() && !is_negated) return *array;
    array = Borrowed::from<nb::ro>(densify(position, given));
    if (!array || !array->is_dense())
      fail("the input {} must be {}, but is a {}", info.name, info.type, nb::inst_name(given).c_str());
    require_type("input", info, *array);
    return *array;
  }

  Borrowed output_array(size_t position, nb::handle given, std::span<const int64_t> shape) const {
    const pf_tensor_info& info = outputs()[position];
    const std::optional<Borrowed> array = Borrowed::from<>(given);
    if (!array || !array->is_dense())
      fail("the output {} needs a dense, row-major array that can be written", info.name);
    require_type("output", info, *array);
    require_shape("output", info, *array, shape);
    return *array;
  }

  static Borrowed carry_block(nb::handle given) {
    const std::optional<Borrowed> block = Borrowed::from<>(given);
    if (!block || !block->is_dense() || !block->is_on(/*gpu=*/false))
      fail("carry needs a block from new_carry");
    return *block;
  }

  int64_t value_of(int dim, const nb::dict& given, std::span<const Borrowed> arrays) const {
    const pf_dim_info& info = info_->dims[dim];
    if (!given.empty() && given.contains(info.name)) {
      if (int64_t value = 0; nb::try_cast(given[info.name], value)) return value;
      fail("the dim {} must be an integer, but is {}", info.name, nb::repr(given[info.name]).c_str());
    }
    for (size_t i = 0; i < arrays.size(); ++i) {
      for (int axis = 0; axis < inputs()[i].rank; ++axis) {
        if (inputs()[i].dims[axis] == dim) return arrays[i].shape()[axis];
      }
    }
    if (info.low != info.high)
      fail("no input's extent gives the dim {0}: pass it by name, as in {0}=1", info.name);
    return info.low;
  }

  /// A NAME_dims that the model accepts.
  std::vector<int64_t> dims_of(const nb::dict& given, std::span<const Borrowed> arrays) const {
    std::vector<int64_t> dims(info_->dim_count + 1);
    for (int dim = 0; dim < info_->dim_count; ++dim) dims[dim] = value_of(dim, given, arrays);
    if (output_shape_(dims.data(), 0, nullptr) >= 0) return dims;
    // Only a call says what is wrong, and it checks the dims before it looks at a tensor.
    const std::vector<void*> nothing(inputs().size() + outputs().size() + 1);
    CallOptions options;
    options.instance = instance_;
    options.check(run_(dims.data(), static_cast<const void*>(nothing.data()),
                       static_cast<const void*>(nothing.data()), &options));
    unreachable("a call refuses the dims that output_shape does");
  }

  std::unique_ptr<void, Closer> handle_;
  std::string name_;
  const pf_model_info* info_ = nullptr;
  Run* run_ = nullptr;
  OutputShape* output_shape_ = nullptr;
  pf_instance* instance_ = nullptr;
  size_t axes_ = 0;  ///< Of all inputs and outputs.
};

}  // namespace

void bind_library(nb::module_& module) {
  nb::class_<Library>(module, "Library")
      .def(nb::init<const std::string&, const std::string&, const std::optional<std::string>&>(), nb::arg(),
           nb::arg(), nb::arg().none())
      .def_prop_ro("inputs", &Library::input_ports)
      .def_prop_ro("outputs", &Library::output_ports)
      .def_prop_ro("dims", &Library::dim_names)
      .def_prop_ro("is_on_gpu", &Library::is_on_gpu)
      .def("carry_bytes", &Library::carry_bytes)
      .def("run", &Library::run, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none());
}

}  // namespace primfuse::python
