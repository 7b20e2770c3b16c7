/* Runs one library for the primfuse command, on whatever machine this program is started. It is compiled with
   NAMED(suffix) giving the library's symbols, with ON_GPU and HAS_CLOCKS as 0 or 1, and after the
   driver's list of `variants`.

   Standard input and output carry int64 words, and blocks: a word with a count of bytes, and those bytes.
   1. In: the threads; the seed; the dims as a block; the count of inputs, and their blocks; the count of
   outputs, and the bytes of each, or minus the rank of a pf_result; the count of pairs in NAME_clocks;
   whether to give a workspace.
   2. Out: the greeting; the status of one call; its message as a block; unless it failed, the variant that
      ran, the threads that it used, and a block for each output, after one with its shape if it is a
   pf_result.
   3. Until the input ends, in: nanoseconds, and whether to read the launches' clocks. Out: a block with a
   word of nanoseconds, or else the readings, for each call that fits in that time. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

#include "cpu.h"
#include "pool.h"
#include "system.h"
#if ON_GPU
#include "gpu.h"
#endif

extern const pf_v2_variants variants;

size_t NAMED(workspace_bytes)(const int64_t* dims, const pf_options* options);
size_t NAMED(carry_bytes)(const int64_t* dims);
pf_status NAMED(run)(const int64_t* dims, void** inputs, void** outputs, const pf_options* options);
pf_status NAMED(create)(const pf_options* options, pf_instance** instance);
#if HAS_CLOCKS
extern int64_t* NAMED(clocks);
#else
static int64_t* NAMED(clocks);
#endif

enum { least_calls = 3, most_calls = 10000 };
/* So that an element which no kernel writes does not pass for a zero. */
enum { poison = 0x7b };

static char message[2048];
static pf_options options = {
    .struct_size = sizeof options, .error_message = message, .error_message_bytes = sizeof message};
static int64_t* dims;
static void **inputs, **outputs;
static bool has_answered;

static void write_word(int64_t word) { fwrite(&word, sizeof word, 1, stdout); }

static void write_block(const void* bytes, size_t count) {
  write_word((int64_t)count);
  fwrite(bytes, 1, count, stdout);
}

static void answer(pf_status status) {
  has_answered = true;
  fputs("primfuse", stdout);
  write_word(status);
  write_block(message, strlen(message));
}

static void require(pf_status status) {
  if (status == PF_OK) return;
  if (!message[0]) snprintf(message, sizeof message, "%s", pf_status_message(status));
  if (has_answered) {
    fprintf(stderr, "%s\n", message);
    exit(1);
  }
  answer(status);
  exit(0);
}

/* It starts on a cache line, as a careful caller's tensors do. */
static void* host_block(size_t bytes) {
  void* block = pf_v2_allocate_aligned(PF_V2_ALIGNMENT, bytes + 1);
  if (!block) require(PF_ERROR_OUT_OF_MEMORY);
  return memset(block, poison, bytes);
}

static void read_bytes(void* into, size_t count) {
  if (count > 0 && fread(into, count, 1, stdin) != 1) exit(0);
}

static int64_t read_word(void) {
  int64_t word = 0;
  read_bytes(&word, sizeof word);
  return word;
}

static void* read_block(size_t* bytes) {
  *bytes = (size_t)read_word();
  void* block = host_block(*bytes);
  read_bytes(block, *bytes);
  return block;
}

#if ON_GPU
static void require_cuda(int result) {
  const pf_v2_call call = {.options = options};
  require(pf_v2_cuda_status(&call, result, "to move the model's data or to finish a call"));
}

static void wait_for_device(void) { require_cuda(pf_v2_cuda.synchronize(NULL)); }

/* Takes the host's block. */
static void* to_device(void* host, size_t bytes) {
  void* block = NULL;
  require_cuda(pf_v2_cuda.allocate(&block, bytes > 0 ? bytes : 1));
  if (bytes > 0) require_cuda(pf_v2_cuda.upload(block, host, bytes, NULL));
  wait_for_device();
  pf_v2_free_aligned(host);
  return block;
}

static void* from_device(void* block, size_t bytes) {
  void* host = host_block(bytes);
  if (bytes > 0) require_cuda(pf_v2_cuda.download(host, block, bytes, NULL));
  wait_for_device();
  return host;
}

static void open_device(void) {
  require(NAMED(create)(&options, &options.instance));
  require_cuda(pf_v2_cuda.push_context(options.instance->context));
  options.device_status =
      to_device(memset(host_block(sizeof(pf_status)), 0, sizeof(pf_status)), sizeof(pf_status));
}

static pf_status device_status(void) {
  return *(pf_status*)from_device(options.device_status, sizeof(pf_status));
}
#else
static void wait_for_device(void) {}
static void* to_device(void* host, size_t bytes) { return (void)bytes, host; }
static void* from_device(void* block, size_t bytes) { return (void)bytes, block; }
static void open_device(void) {}
static pf_status device_status(void) { return PF_OK; }
#endif

static void call(void) {
  require(NAMED(run)(dims, inputs, outputs, &options));
  wait_for_device();
}

/* With no readings, it times the whole. */
static void time_calls(int64_t nanoseconds, size_t readings) {
  const size_t each = readings > 0 ? readings : 1;
  int64_t* samples = calloc(most_calls * each, sizeof *samples);
  if (!samples) require(PF_ERROR_OUT_OF_MEMORY);
  size_t count = 0;
  for (const int64_t end = pf_v2_now() + nanoseconds;
       count < least_calls || (count < most_calls && pf_v2_now() < end); ++count) {
    NAMED(clocks) = readings > 0 ? samples + count * each : NULL;
    const int64_t start = pf_v2_now();
    call();
    if (readings == 0) samples[count] = pf_v2_now() - start;
  }
  write_block(samples, count * each * sizeof *samples);
  free(samples);
}

static void write_output(void* output, int64_t size) {
  const pf_result* result = size < 0 ? output : NULL;
  if (result) write_block(result->shape, (size_t)-size * sizeof *result->shape);
  const size_t bytes = result ? result->capacity : (size_t)size;
  write_block(from_device(result ? result->data : output, bytes), bytes);
}

int main(void) {
#ifdef _WIN32
  _setmode(0, _O_BINARY);
  _setmode(1, _O_BINARY);
#endif
  size_t bytes = 0;
  open_device();
  options.threads = (int)read_word();
  options.seed = (uint64_t)read_word();
  dims = read_block(&bytes);
  const size_t input_count = (size_t)read_word();
  inputs = (void**)host_block(input_count * sizeof(void*));
  for (size_t i = 0; i < input_count; ++i) {
    void* block = read_block(&bytes);
    inputs[i] = to_device(block, bytes);
  }
  const size_t output_count = (size_t)read_word();
  int64_t* output_sizes = host_block(output_count * sizeof(int64_t));
  outputs = (void**)host_block(output_count * sizeof(void*));
  for (size_t i = 0; i < output_count; ++i) {
    const int64_t size = output_sizes[i] = read_word();
    outputs[i] = size < 0 ? memset(host_block(sizeof(pf_result)), 0, sizeof(pf_result))
                          : to_device(host_block((size_t)size), (size_t)size);
  }
  const size_t clock_pairs = (size_t)read_word();
  if (read_word() != 0) {
    options.workspace_bytes = NAMED(workspace_bytes)(dims, &options);
    options.workspace = to_device(host_block(options.workspace_bytes), options.workspace_bytes);
  }
  options.carry_bytes = NAMED(carry_bytes)(dims);
  options.carry = memset(host_block(options.carry_bytes), 0, options.carry_bytes);

  call();
  require(device_status());
  answer(PF_OK);
  int variant = 0;
  if (!ON_GPU) pf_v2_choose_variant(&(pf_v2_call){0}, &variants, &variant);
  write_word(variant);
  write_word(options.threads > 0 && options.threads < pf_v2_pool_size() ? options.threads
                                                                        : pf_v2_pool_size());
  for (size_t i = 0; i < output_count; ++i) write_output(outputs[i], output_sizes[i]);
  options.device_status = NULL;
  while (fflush(stdout) == 0) {
    const int64_t nanoseconds = read_word();
    time_calls(nanoseconds, read_word() != 0 ? 2 * clock_pairs : 0);
  }
  return 1;
}
