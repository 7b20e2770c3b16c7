/* Checks and times the cases in the current folder. Given names, it only checks those.

   A line of cases.txt has: a name; the bytes of an output element (f16 or f32); the tolerance; the size to
   check at; the size to time at, or 0; whether to time a copy beside it; the count of tensors; each input's
   bytes at those two sizes; and the output's at the first. cases/NAME.so is the library, and cases/NAME.bin
   has the inputs and the expected output. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/gpu_driver.h"

enum { most_tensors = 8, most_rank = 16, rounds = 5, calls = 20 };
typedef enum { to_check, to_time } purpose;
/* Each case is checked in each way. `loosely` has its own stream, no workspace, no device_status, and
 * misaligned tensors. */
typedef enum { plainly, loosely, in_a_graph, ways } way;

typedef struct {
  char name[64];
  size_t element_bytes, tensors;
  double tolerance;
  bool beside_a_copy;
  int64_t rows[2];
  size_t bytes[2][most_tensors];
  char* data[most_tensors];
  void* library;
} test_case;

/* A case's memory on the GPU. */
typedef struct {
  pf_status (*run)(const int64_t* rows, void* const* inputs, void* const* outputs, const pf_options* options);
  int64_t rows;
  void* tensors[most_tensors];
  size_t count, offset;
  pf_options options;
} bound_case;

static char message[1024];
static const pf_v2_call reporter = {
    .options = {.error_message = message, .error_message_bytes = sizeof message}};

static void require(bool holds, const char* failure) {
  if (holds) return;
  fprintf(stderr, "check: %s\n", failure);
  exit(1);
}

static void cuda(int result) {
  require(pf_v2_cuda_status(&reporter, result, "in the checker") == PF_OK, message);
}

static double read_real(FILE* list) {
  char word[32];
  require(fscanf(list, "%31s", word) == 1, "cases.txt ends early");
  return strtod(word, NULL);
}

static size_t read_number(FILE* list) { return (size_t)read_real(list); }

static size_t output_bytes(const test_case* test, purpose use) {
  int (*output_shape)(const int64_t*, int, int64_t*) = NULL;
  *(void**)&output_shape = dlsym(test->library, "model_output_shape");
  int64_t shape[most_rank];
  size_t bytes = test->element_bytes;
  for (int axis = output_shape(&test->rows[use], 0, shape); axis > 0; --axis)
    bytes *= (size_t)shape[axis - 1];
  return bytes;
}

static bool read_case(FILE* list, test_case* test) {
  if (fscanf(list, "%63s", test->name) != 1) return false;
  test->element_bytes = read_number(list);
  test->tolerance = read_real(list);
  for (int use = to_check; use <= to_time; ++use) test->rows[use] = (int64_t)read_number(list);
  test->beside_a_copy = read_number(list) != 0;
  test->tensors = read_number(list);
  char path[128];
  snprintf(path, sizeof path, "cases/%s.so", test->name);
  test->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  require(test->library, path);
  snprintf(path, sizeof path, "cases/%s.bin", test->name);
  FILE* file = fopen(path, "rb");
  require(file && test->tensors <= most_tensors, path);
  for (size_t i = 0; i < test->tensors; ++i) {
    test->bytes[to_check][i] = read_number(list);
    test->bytes[to_time][i] = i + 1 < test->tensors ? read_number(list) : output_bytes(test, to_time);
    test->data[i] = malloc(test->bytes[to_check][i]);
    require(test->data[i] && fread(test->data[i], test->bytes[to_check][i], 1, file) == 1, path);
  }
  fclose(file);
  return true;
}

/* Larger inputs repeat the stored ones. */
static bound_case bind(const test_case* test, purpose use, size_t offset) {
  bound_case bound = {
      .rows = test->rows[use], .count = test->tensors, .offset = offset, .options = reporter.options};
  size_t (*workspace_bytes)(const int64_t*, const pf_options*) = NULL;
  pf_status (*create)(const pf_options*, pf_instance**) = NULL;
  *(void**)&bound.run = dlsym(test->library, "model_run");
  *(void**)&workspace_bytes = dlsym(test->library, "model_workspace_bytes");
  *(void**)&create = dlsym(test->library, "model_create");
  require(create(&bound.options, &bound.options.instance) == PF_OK, message);
  for (size_t i = 0; i < test->tensors; ++i) {
    const size_t bytes = test->bytes[use][i], stored = test->bytes[to_check][i];
    cuda(pf_v2_cuda.allocate(&bound.tensors[i], bytes + offset));
    bound.tensors[i] = (char*)bound.tensors[i] + offset;
    if (i + 1 == test->tensors) break;
    cuda(pf_v2_cuda.upload(bound.tensors[i], test->data[i], bytes < stored ? bytes : stored, NULL));
    for (size_t done = stored; done < bytes; done *= 2)
      cuda(pf_v2_cuda.copy((char*)bound.tensors[i] + done, bound.tensors[i],
                           bytes - done < done ? bytes - done : done, NULL));
  }
  cuda(pf_v2_cuda.allocate((void**)&bound.options.device_status, sizeof(pf_status)));
  cuda(pf_v2_cuda.fill_words(bound.options.device_status, PF_OK, 1, NULL));
  cuda(pf_v2_cuda.synchronize(NULL));
  bound.options.workspace_bytes = workspace_bytes(&bound.rows, NULL);
  cuda(pf_v2_cuda.allocate(&bound.options.workspace, bound.options.workspace_bytes + 1));
  return bound;
}

static void unbind(const test_case* test, const bound_case* bound) {
  void (*destroy)(pf_instance*) = NULL;
  *(void**)&destroy = dlsym(test->library, "model_destroy");
  destroy(bound->options.instance);
  for (size_t i = 0; i < bound->count; ++i)
    cuda(pf_v2_cuda.release((char*)bound->tensors[i] - bound->offset));
  cuda(pf_v2_cuda.release(bound->options.workspace));
  cuda(pf_v2_cuda.release(bound->options.device_status));
}

static void call_model(const void* argument) {
  const bound_case* bound = argument;
  require(
      bound->run(&bound->rows, bound->tensors, &bound->tensors[bound->count - 1], &bound->options) == PF_OK,
      message);
}

/* One of the driver's functions that libraries do not use. */
static void find(const char* name, void* function) {
  void* address = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  require(address, name);
  memcpy(function, (const void*)&address, sizeof address);
}

static void* own_stream(void) {
  static void* stream;
  int (*create)(void**, unsigned) = NULL;
  find("cuStreamCreate", (void*)&create);
  enum { non_blocking = 1 };
  if (!stream) cuda(create(&stream, non_blocking));
  return stream;
}

/* The executable graph of so many calls on the own stream. */
static void* captured(void (*call)(const void*), const void* argument, int count) {
  int (*begin)(void*, int) = NULL, (*end)(void*, void**) = NULL;
  int (*instantiate)(void**, void*, unsigned long long) = NULL;
  find("cuStreamBeginCapture_v2", (void*)&begin);
  find("cuStreamEndCapture", (void*)&end);
  find("cuGraphInstantiateWithFlags", (void*)&instantiate);
  void *graph = NULL, *executable = NULL;
  cuda(begin(own_stream(), 0));
  for (int i = 0; i < count; ++i) call(argument);
  cuda(end(own_stream(), &graph));
  cuda(instantiate(&executable, graph, 0));
  return executable;
}

static void launch_graph(void* executable) {
  int (*launch)(void*, void*) = NULL;
  find("cuGraphLaunch", (void*)&launch);
  cuda(launch(executable, own_stream()));
}

static void call_in(way how, const test_case* test, bound_case bound) {
  const pf_status* status = bound.options.device_status;
  if (how != plainly) bound.options.stream = own_stream();
  if (how == loosely) bound.options.workspace = bound.options.device_status = NULL;
  const bool waits = strstr(test->name, "waiting") == test->name;
  if (how == in_a_graph && !waits) {
    launch_graph(captured(call_model, &bound, 1));
  } else {
    call_model(&bound);
  }
  pf_status reported = PF_OK;
  cuda(pf_v2_cuda.download(&reported, status, sizeof reported, bound.options.stream));
  cuda(pf_v2_cuda.synchronize(bound.options.stream));
  require(reported == PF_OK, "an index was reported that is in range");
}

static double element(const void* data, size_t element_bytes, size_t index) {
  if (element_bytes == 4) return ((const float*)data)[index];
  const unsigned bits = ((const uint16_t*)data)[index], exponent = bits / 1024 % 32, fraction = bits % 1024;
  const double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                      : exponent == 0 ? ldexp(fraction, -24)
                                      : ldexp(fraction + 1024, (int)exponent - 25);
  return bits >= 0x8000 ? -size : size;
}

/* Special values must be equal, and the others close, beside their own size and a typical one. */
static size_t count_wrong(const test_case* test, way how) {
  const bound_case bound = bind(test, to_check, how == loosely ? 8 : 0);
  const size_t output = test->tensors - 1, bytes = test->bytes[to_check][output],
               count = bytes / test->element_bytes;
  void* result = malloc(bytes);
  require(result, "out of memory");
  call_in(how, test, bound);
  cuda(pf_v2_cuda.download(result, bound.tensors[output], bytes, NULL));
  cuda(pf_v2_cuda.synchronize(NULL));
  double typical = 0;
  for (size_t i = 0; i < count; ++i)
    typical += fmin(fabs(element(test->data[output], test->element_bytes, i)), 100) / count;
  size_t wrong = 0;
  for (size_t i = 0; i < count; ++i) {
    const double got = element(result, test->element_bytes, i),
                 want = element(test->data[output], test->element_bytes, i);
    const bool close = isfinite(want) && fabs(got - want) <= test->tolerance * (fabs(want) + typical);
    wrong += !close && got != want && !(isnan(got) && isnan(want));
  }
  free(result);
  unbind(test, &bound);
  return wrong;
}

/* The calls are replayed from a graph, so that the host's time does not count. */
static double microseconds(void (*call)(const void*), const void* argument) {
  static void* events[2];
  for (int i = 0; i < 2 && !events[i]; ++i) cuda(pf_v2_cuda.create_event(&events[i], 0));
  void* graph = captured(call, argument, calls);
  double best = INFINITY;
  for (int round = 0; round < rounds; ++round) {
    float milliseconds = 0;
    cuda(pf_v2_cuda.record_event(events[0], own_stream()));
    launch_graph(graph);
    cuda(pf_v2_cuda.record_event(events[1], own_stream()));
    cuda(pf_v2_cuda.synchronize(own_stream()));
    cuda(pf_v2_cuda.time_between(&milliseconds, events[0], events[1]));
    best = fmin(best, milliseconds * 1000.0 / calls);
  }
  return best;
}

typedef struct {
  void* block;
  size_t half;
} copy_job;

static void call_copy(const void* argument) {
  const copy_job* job = argument;
  cuda(pf_v2_cuda.copy((char*)job->block + job->half, job->block, job->half, own_stream()));
}

/* Of a copy that reads and writes as many bytes as the case does. */
static double copy_microseconds(const test_case* test) {
  enum { alignment = 256 };
  copy_job copy = {NULL, 0};
  for (size_t i = 0; i < test->tensors; ++i) copy.half += test->bytes[to_time][i] / 2;
  copy.half = (copy.half + alignment - 1) / alignment * alignment;
  cuda(pf_v2_cuda.allocate(&copy.block, 2 * copy.half));
  const double time = microseconds(call_copy, &copy);
  cuda(pf_v2_cuda.release(copy.block));
  return time;
}

/* PyTorch's microseconds, without and with torch.compile. Both stay as they are if there are none. */
static void read_torch_times(const test_case* test, double times[2]) {
  FILE* file = fopen("torch_times.txt", "r");
  for (char name[64]; file && fscanf(file, "%63s", name) == 1;) {
    const bool matches = (int64_t)read_number(file) == test->rows[to_time] && strcmp(name, test->name) == 0;
    for (int i = 0; i < 2; ++i) {
      const double time = read_real(file);
      if (matches) times[i] = time;
    }
  }
  if (file) fclose(file);
}

/* Returns torch.compile's time over ours, or 0. */
static double print_times(const test_case* test) {
  bound_case bound = bind(test, to_time, 0);
  bound.options.stream = own_stream();
  const double ours = microseconds(call_model, &bound);
  unbind(test, &bound);
  printf("  n=%-6lld %8.1f us", (long long)test->rows[to_time], ours);
  double torch[2] = {0, 0};
  read_torch_times(test, torch);
  if (torch[0] > 0)
    printf("  PyTorch %8.1f  torch.compile %8.1f  %5.2fx", torch[0], torch[1], torch[1] / ours);
  if (test->beside_a_copy) printf("  %3.0f%% of a copy", 100 * copy_microseconds(test) / ours);
  return torch[1] / ours;
}

static bool is_named(const char* name, char* const* names) {
  while (*names && strcmp(*names, name) != 0) ++names;
  return *names != NULL;
}

int main(int count, char** arguments) {
  require(pf_v2_open_cuda(&reporter) == PF_OK, message);
  int device = 0, failures = 0, compared = 0;
  void* context = NULL;
  cuda(pf_v2_cuda.get_device(&device, 0));
  cuda(pf_v2_cuda.retain_primary(&context, device));
  cuda(pf_v2_cuda.push_context(context));
  FILE* list = fopen("cases.txt", "r");
  require(list, "cases.txt must be in the current folder");
  double log_ratios = 0;
  for (test_case test; read_case(list, &test);) {
    if (count == 1 || is_named(test.name, arguments + 1)) {
      printf("%-20s", test.name);
      fflush(stdout);
      size_t wrong = 0;
      for (int how = plainly; how < ways && wrong == 0; ++how) wrong = count_wrong(&test, (way)how);
      failures += wrong > 0;
      wrong > 0 ? printf(" WRONG in %zu elements", wrong) : printf(" right");
      const double ratio = wrong == 0 && count == 1 && test.rows[to_time] > 0 ? print_times(&test) : 0;
      if (ratio > 0 && test.beside_a_copy) log_ratios += log(ratio), ++compared;
      printf("\n");
    }
    for (size_t i = 0; i < test.tensors; ++i) free(test.data[i]);
  }
  fclose(list);
  if (compared > 0)
    printf("geometric mean of the fused cases: %.2fx torch.compile\n", exp(log_ratios / compared));
  printf("%d wrong\n", failures);
  return failures > 0;
}
