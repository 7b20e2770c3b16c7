#include "aot/run/executable.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "aot/run/bind_dims.h"
#include "aot/workers/process.h"
#include "aot/workers/temporary_folder.h"

namespace primfuse {

Executable::Executable(const Library& library, const Command& cc) : interface_(library.interface) {
  const TemporaryFolder folder;
  const std::string archive = folder / library.files.at(0).name;
  const std::string shared = folder / "model.so";
  write_files({library.files.at(0)}, folder.path());
  const Outcome linked =
      run_command(concatenated(cc, {"-shared", "-o", shared, "-Wl,-z,defs", "-Wl,--whole-archive", archive,
                                    "-Wl,--no-whole-archive", "-lm", "-lpthread", "-ldl"}));
  require_success(linked, "linking the library, " + cc.at(0));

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

std::vector<Array> Executable::blank_outputs(const Ints& dims) const {
  std::vector<Array> outputs;
  for (size_t i = 0; i < interface_.outputs.size(); ++i) {
    const TensorType& type = interface_.outputs[i].type;
    Ints shape(type.rank());
    // A run rejects the same dims, and says why.
    if (function<OutputShape>("output_shape")(dims.data(), i, shape.data()) < 0) break;
    std::ranges::replace(shape, -1, 0);
    std::ranges::fill(outputs.emplace_back(type.dtype, shape).bytes(), poison);
  }
  return outputs;
}

void Executable::run(const Ints& dims, const std::vector<const void*>& inputs, std::vector<void*> outputs,
                     pf_options options) const {
  char message[2048] = "";
  options.error_message = message;
  options.error_message_bytes = sizeof message;
  outputs.resize(interface_.outputs.size());
  if (function<Run>("run")(dims.data(), inputs.data(), outputs.data(), &options) != PF_OK)
    throw Error(message);
}

std::vector<Array> Executable::run(std::span<const Array> inputs, pf_options options) const {
  const Ints dims = bind_dims(interface_, inputs);
  std::vector<Array> outputs = blank_outputs(dims);
  std::vector<const void*> from;
  std::vector<void*> to;
  for (const Array& input : inputs) from.push_back(input.bytes().data());
  std::vector<pf_result> results(interface_.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i)
    to.push_back(interface_.outputs[i].is_found() ? static_cast<void*>(&results[i])
                                                  : outputs[i].bytes().data());
  run(dims, from, to, options);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::unique_ptr<void, void (*)(void*)> data(results[i].data, std::free);
    if (!data) continue;
    outputs[i] =
        Array(outputs[i].dtype(), Ints(results[i].shape, results[i].shape + outputs[i].shape().size()));
    std::copy_n(static_cast<const std::byte*>(data.get()), results[i].capacity, outputs[i].bytes().begin());
  }
  return outputs;
}

}  // namespace primfuse
