#include "aot/executable.h"

#include <dlfcn.h>

#include <algorithm>

#include "aot/bind_dims.h"
#include "aot/temporary_folder.h"

namespace primfuse {

Executable::Executable(const Library& library, const Command& cc) : interface_(library.interface) {
  const TemporaryFolder folder;
  const std::string archive = folder / library.files.at(0).name;
  const std::string shared = folder / "model.so";
  write_files({library.files.at(0)}, folder.path());
  const Outcome linked =
      run_command(concatenated(cc, {"-shared", "-o", shared, "-Wl,-z,defs", "-Wl,--whole-archive", archive,
                                    "-Wl,--no-whole-archive", "-lm", "-lpthread", "-ldl"}));
  if (!linked.ok()) throw InternalError(fmt::format("linking the library, {} {}", cc.at(0), linked));

  // Unloading a GPU's library would lose the instance that a call without one makes.
  void* handle = dlopen(shared.c_str(), RTLD_NOW | RTLD_LOCAL | (interface_.on_gpu ? RTLD_NODELETE : 0));
  if (!handle) fail("cannot load {}; TMPDIR names another place for it", dlerror());
  handle_.reset(handle, dlclose);
}

void* Executable::address_of(std::string_view suffix) const {
  void* address = dlsym(handle_.get(), fmt::format("{}_{}", interface_.name, suffix).c_str());
  invariant(address, "a library lacks a function of its header");
  return address;
}

std::vector<Array> Executable::run(std::span<const Array> inputs, pf_options options) const {
  const Ints dims = bind_dims(interface_, inputs);
  std::vector<const void*> input_pointers;
  for (const Array& input : inputs) input_pointers.push_back(input.bytes().data());

  std::vector<Array> outputs;
  std::vector<void*> output_pointers(interface_.outputs.size());
  for (size_t i = 0; i < interface_.outputs.size(); ++i) {
    const TensorType& type = interface_.outputs[i].type;
    Ints shape(type.rank());
    // The run below rejects the same dims, and says why.
    if (function<OutputShape>("output_shape")(dims.data(), i, shape.data()) < 0) break;
    output_pointers[i] = outputs.emplace_back(type.dtype, shape).bytes().data();
    // So that an element which no kernel writes does not pass for a zero.
    std::ranges::fill(outputs.back().bytes(), std::byte{0x7b});
  }

  char message[2048] = "";
  options.error_message = message;
  options.error_message_bytes = sizeof message;
  if (function<Run>("run")(dims.data(), input_pointers.data(), output_pointers.data(), &options) != PF_OK) {
    throw Error(message);
  }
  return outputs;
}

}  // namespace primfuse
