#pragma once

#include <memory>
#include <span>

#include "aot/compile.h"
#include "runtime/pf_runtime.h"

namespace primfuse {

/// A library for this machine, linked into a shared object and loaded. Copies share it.
class Executable {
 public:
  /// `cc` links it.
  explicit Executable(const Library& library, const Command& cc = default_c_compiler());

  const Interface& interface() const { return interface_; }

  /// Takes the dims from the shapes of the inputs. Throws Error if they do not fit the model, or with the
  /// library's message if it fails.
  std::vector<Array> run(std::span<const Array> inputs, pf_options options = {}) const;

  /// Its two halves, for tensors that lie elsewhere. With dims that the model refuses there are no outputs.
  std::vector<Array> blank_outputs(const Ints& dims) const;
  void run(const Ints& dims, const std::vector<const void*>& inputs, std::vector<void*> outputs,
           pf_options options) const;
  /// Fills blank outputs, so that an element which no kernel writes does not pass for a zero.
  static constexpr std::byte poison{0x7b};

  /// One of the header's functions, by what follows NAME_. The structs are arrays of their members.
  template <typename Function>
  Function* function(std::string_view suffix) const {
    return reinterpret_cast<Function*>(address_of(suffix));
  }
  using OutputShape = int(const int64_t* dims, int output, int64_t* shape);
  using WorkspaceBytes = size_t(const int64_t* dims, const pf_options* options);
  using Run = pf_status(const int64_t* dims, const void* const* inputs, void* const* outputs,
                        const pf_options* options);

 private:
  void* address_of(std::string_view suffix) const;

  Interface interface_;
  std::shared_ptr<void> handle_;
};

}  // namespace primfuse
