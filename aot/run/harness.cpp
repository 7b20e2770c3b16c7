// The other end of aot/run/harness_main.c, which describes what is sent.

#include "aot/run/harness.h"

#include "aot/objects/c_objects.h"
#include "aot/run/bind_dims.h"
#include "runtime/pf_runtime.h"

namespace primfuse {
namespace {

constexpr std::string_view greeting = "primfuse";

/// Gives the command that starts it.
Command link_program(const Library& library, const CompileOptions& options, const TemporaryFolder& folder) {
  const NamedFile main = harness_object(library.interface.name, options);
  write_files({main, library.files.at(0)}, folder.path());
  const Platform& platform = describe(options.target).platform;
  const std::string program =
      folder /
      (library.interface.name + (platform.format == ObjectFormat::coff ? "_harness.exe" : "_harness"));
  Command command =
      concatenated(options.cc, {"-o", program, folder / main.name, folder / library.files[0].name});
  command = concatenated(command, command_of(std::string(platform.libraries)));
  // Then it needs nothing of the other machine. A GPU's driver can only be loaded dynamically, as can Apple's
  // libc.
  if (!options.runner.empty() && !is_gpu(options.target) && platform.format != ObjectFormat::mach_o)
    command.emplace_back("-static");
  const Outcome linked = run_command(command);
  require_undisturbed(linked, "the linker");
  if (!linked.ok())
    throw UsageError(fmt::format("linking a program to run the model, {} {}", options.cc.at(0), linked));
  return concatenated(options.runner, {program});
}

/// Empty where the dims are invalid, which the library then reports.
Array array_for(const TensorType& type, const DimValues& dims) {
  Ints shape;
  double elements = 1;
  for (const Dim& extent : type.shape) {
    shape.push_back(std::max<int64_t>(evaluate(extent, dims), 0));
    elements *= static_cast<double>(shape.back());
  }
  return {type.dtype, elements <= max_extent ? shape : Ints{0}};
}

}  // namespace

Harness::Harness(const Library& library, const CompileOptions& options, std::span<const Array> inputs,
                 int threads, size_t clock_pairs)
    : runner_(options.runner), program_(link_program(library, options, folder_)) {
  send_request(library.interface, bind_dims(library.interface, inputs, {}, options.hints), inputs, threads,
               options.seed, clock_pairs);
  receive_results(library.interface, options.target);
}

void Harness::send_request(const Interface& interface, const Ints& dims, std::span<const Array> inputs,
                           int threads, uint64_t seed, size_t clock_pairs) {
  DimValues values;
  for (size_t i = 0; i < dims.size(); ++i) values[interface.dims[i].name] = dims[i];
  write_word(threads);
  write_word(static_cast<int64_t>(seed));
  write_block(std::as_bytes(std::span(dims)));
  write_word(std::ssize(inputs));
  for (const Array& input : inputs) write_block(input.bytes());
  write_word(std::ssize(interface.outputs));
  for (const Interface::Tensor& output : interface.outputs) {
    outputs_.push_back(output.is_found() ? Array(output.type.dtype, {0}) : array_for(output.type, values));
    write_word(output.is_found() ? -output.type.rank() : std::ssize(outputs_.back().bytes()));
  }
  write_word(static_cast<int64_t>(clock_pairs));
  // A workspace would have room for all that the bounds of found dims allow.
  write_word(interface.found_dims.empty());
}

void Harness::receive_results(const Interface& interface, Target target) {
  std::string start(greeting.size(), ' ');
  read(std::as_writable_bytes(std::span(start)));
  if (start != greeting)
    give_up(fmt::format("wrote {} to standard output, which is the program's", quoted_text(start)));
  const int64_t status = read_word();
  std::string message(read_word(), ' ');
  read(std::as_writable_bytes(std::span(message)));
  if (status == PF_ERROR_NO_GPU || status == PF_ERROR_CPU) throw UsageError(message);
  if (status != PF_OK) throw Error(message);
  variant_ = variants_of(target).at(read_word());
  threads_ = static_cast<int>(read_word());
  const auto read_block = [&](std::span<std::byte> bytes) {
    if (read_word() != std::ssize(bytes)) give_up("did not pass the program's output on unchanged");
    read(bytes);
  };
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (const Interface::Tensor& output = interface.outputs[i]; output.is_found()) {
      Ints shape(output.type.rank());
      read_block(std::as_writable_bytes(std::span(shape)));
      outputs_[i] = Array(output.type.dtype, shape);
    }
    read_block(outputs_[i].bytes());
  }
}

Ints Harness::time_calls(std::chrono::nanoseconds duration) { return measure(duration, false); }
Ints Harness::read_clocks(std::chrono::nanoseconds duration) { return measure(duration, true); }

Ints Harness::measure(std::chrono::nanoseconds duration, bool clocks) {
  write_word(duration.count());
  write_word(clocks);
  Ints samples(read_word() / sizeof(int64_t));
  read(std::as_writable_bytes(std::span(samples)));
  return samples;
}

void Harness::write_word(int64_t word) { program_.write(std::as_bytes(std::span(&word, 1))); }

void Harness::write_block(std::span<const std::byte> bytes) {
  write_word(std::ssize(bytes));
  program_.write(bytes);
}

void Harness::read(std::span<std::byte> bytes) {
  if (!program_.read(bytes)) give_up("gave no answer");
}

int64_t Harness::read_word() {
  int64_t word = 0;
  read(std::as_writable_bytes(std::span(&word, 1)));
  return word;
}

void Harness::give_up(std::string_view what) {
  const Outcome outcome = program_.finish();
  if (runner_.empty()) {
    require_undisturbed(outcome, "the program that runs the model");
    throw InternalError(fmt::format("the program that runs the model {}, and {}", what, outcome));
  }
  throw UsageError(
      fmt::format("--runner must run the program that it is given, with its standard input and output, "
                  "but `{}` {}, and {}",
                  joined(runner_, " "), what, outcome));
}

}  // namespace primfuse
