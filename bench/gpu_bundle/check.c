/* Checks and times the cases in the current folder.

   A line of cases.txt has a name, the bytes of an output element (f16 or f32), the rows to check at, the rows
   to time at or 0, the count of tensors, and each one's bytes at those two sizes. The last tensor is the
   output. cases/NAME.so is the library, and cases/NAME.bin has the inputs and the expected output. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/gpu_driver.h"

enum { most_tensors = 8, rounds = 5, calls = 20 };
typedef enum { to_check, to_time } purpose;
/* Each case is checked in each way. `loosely` has its own stream, no workspace, and misaligned tensors. */
typedef enum { plainly, loosely, in_a_graph, ways } way;

typedef struct {
  char name[64];
  size_t element_bytes, tensors;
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
static const pf_v1_call reporter = {
    .options = {.error_message = message, .error_message_bytes = sizeof message}};

static void require(bool holds, const char* failure) {
  if (holds) return;
  fprintf(stderr, "check: %s\n", failure);
  exit(1);
}

static void cuda(int result) {
  require(pf_v1_cuda_status(&reporter, result, "in the checker") == PF_OK, message);
}

static size_t read_number(FILE* list) {
  char word[32];
  require(fscanf(list, "%31s", word) == 1, "cases.txt ends early");
  return strtoull(word, NULL, 10);
}

static bool read_case(FILE* list, test_case* test) {
  if (fscanf(list, "%63s", test->name) != 1) return false;
  test->element_bytes = read_number(list);
  for (int use = to_check; use <= to_time; ++use) test->rows[use] = (int64_t)read_number(list);
  test->tensors = read_number(list);
  char path[128];
  snprintf(path, sizeof path, "cases/%s.bin", test->name);
  FILE* file = fopen(path, "rb");
  require(file && test->tensors <= most_tensors, path);
  for (size_t i = 0; i < test->tensors; ++i) {
    for (int use = to_check; use <= to_time; ++use) test->bytes[use][i] = read_number(list);
    test->data[i] = malloc(test->bytes[to_check][i]);
    require(test->data[i] && fread(test->data[i], test->bytes[to_check][i], 1, file) == 1, path);
  }
  fclose(file);
  snprintf(path, sizeof path, "cases/%s.so", test->name);
  test->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  require(test->library, path);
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
    cuda(pf_v1_cuda.allocate(&bound.tensors[i], bytes + offset));
    bound.tensors[i] = (char*)bound.tensors[i] + offset;
    for (size_t done = 0; done < bytes && i + 1 < test->tensors; done += stored) {
      cuda(pf_v1_cuda.upload((char*)bound.tensors[i] + done, test->data[i],
                             bytes - done < stored ? bytes - done : stored, NULL));
    }
  }
  bound.options.workspace_bytes = workspace_bytes(&bound.rows, NULL);
  cuda(pf_v1_cuda.allocate(&bound.options.workspace, bound.options.workspace_bytes + 1));
  return bound;
}

static void unbind(const test_case* test, const bound_case* bound) {
  void (*destroy)(pf_instance*) = NULL;
  *(void**)&destroy = dlsym(test->library, "model_destroy");
  destroy(bound->options.instance);
  for (size_t i = 0; i < bound->count; ++i)
    cuda(pf_v1_cuda.release((char*)bound->tensors[i] - bound->offset));
  cuda(pf_v1_cuda.release(bound->options.workspace));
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

static void call_through_a_graph(const bound_case* bound) {
  int (*begin)(void*, int) = NULL, (*end)(void*, void**) = NULL;
  int (*instantiate)(void**, void*, unsigned long long) = NULL, (*launch)(void*, void*) = NULL;
  find("cuStreamBeginCapture_v2", (void*)&begin);
  find("cuStreamEndCapture", (void*)&end);
  find("cuGraphInstantiateWithFlags", (void*)&instantiate);
  find("cuGraphLaunch", (void*)&launch);
  void *graph = NULL, *executable = NULL;
  cuda(begin(bound->options.stream, 0));
  call_model(bound);
  cuda(end(bound->options.stream, &graph));
  cuda(instantiate(&executable, graph, 0));
  cuda(launch(executable, bound->options.stream));
}

static void call_in(way how, const test_case* test, bound_case bound) {
  pf_status reported = PF_OK;
  cuda(pf_v1_cuda.allocate((void**)&bound.options.device_status, sizeof reported));
  cuda(pf_v1_cuda.upload(bound.options.device_status, &reported, sizeof reported, NULL));
  cuda(pf_v1_cuda.synchronize(NULL));
  if (how != plainly) bound.options.stream = own_stream();
  if (how == loosely) bound.options.workspace = NULL;
  const bool waits = strstr(test->name, "waiting") == test->name;
  if (how == in_a_graph && !waits) {
    call_through_a_graph(&bound);
  } else {
    call_model(&bound);
  }
  cuda(pf_v1_cuda.download(&reported, bound.options.device_status, sizeof reported, bound.options.stream));
  cuda(pf_v1_cuda.synchronize(bound.options.stream));
  cuda(pf_v1_cuda.release(bound.options.device_status));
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
  const bound_case bound = bind(test, to_check, how == loosely ? 4 : 0);
  const size_t output = test->tensors - 1, bytes = test->bytes[to_check][output],
               count = bytes / test->element_bytes;
  void* result = malloc(bytes);
  require(result, "out of memory");
  call_in(how, test, bound);
  cuda(pf_v1_cuda.download(result, bound.tensors[output], bytes, NULL));
  cuda(pf_v1_cuda.synchronize(NULL));
  double typical = 0;
  for (size_t i = 0; i < count; ++i)
    typical += fmin(fabs(element(test->data[output], test->element_bytes, i)), 100) / count;
  const double tolerance = test->element_bytes == 4 ? 2e-5 : 2e-3;
  size_t wrong = 0;
  for (size_t i = 0; i < count; ++i) {
    const double got = element(result, test->element_bytes, i),
                 want = element(test->data[output], test->element_bytes, i);
    const bool close = isfinite(want) && fabs(got - want) <= tolerance * (fabs(want) + typical);
    wrong += !close && got != want && !(isnan(got) && isnan(want));
  }
  free(result);
  unbind(test, &bound);
  return wrong;
}

static double microseconds(void (*call)(const void*), const void* argument) {
  static void* events[2];
  for (int i = 0; i < 2 && !events[i]; ++i) cuda(pf_v1_cuda.create_event(&events[i], 0));
  double best = INFINITY;
  for (int round = 0; round < rounds; ++round) {
    float milliseconds = 0;
    cuda(pf_v1_cuda.record_event(events[0], NULL));
    for (int i = 0; i < calls; ++i) call(argument);
    cuda(pf_v1_cuda.record_event(events[1], NULL));
    cuda(pf_v1_cuda.synchronize(NULL));
    cuda(pf_v1_cuda.time_between(&milliseconds, events[0], events[1]));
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
  cuda(pf_v1_cuda.copy((char*)job->block + job->half, job->block, job->half, NULL));
}

/* 0 if there is none. */
static double torch_microseconds(const char* name) {
  FILE* file = fopen("torch_times.txt", "r");
  double found = 0;
  for (char key[64], value[64]; file && fscanf(file, "%63s %63s", key, value) == 2;) {
    if (strcmp(key, name) == 0) found = strtod(value, NULL);
  }
  if (file) fclose(file);
  return found;
}

/* Returns torch.compile's time over ours, or 0. */
static double print_times(const test_case* test) {
  const bound_case bound = bind(test, to_time, 0);
  const double ours = microseconds(call_model, &bound);
  unbind(test, &bound);
  copy_job copy = {NULL, 0};
  for (size_t i = 0; i < test->tensors; ++i) copy.half += test->bytes[to_time][i] / 2;
  cuda(pf_v1_cuda.allocate(&copy.block, 2 * copy.half));
  printf(" %9.1f us %7.0f GB/s %4.0f%% of a copy", ours, 2e-3 * copy.half / ours,
         100 * microseconds(call_copy, &copy) / ours);
  cuda(pf_v1_cuda.release(copy.block));
  const double ratio = torch_microseconds(test->name) / ours;
  if (ratio > 0) printf(" %5.2fx torch.compile", ratio);
  return ratio;
}

int main(void) {
  require(pf_v1_open_cuda(&reporter) == PF_OK, message);
  int device = 0, failures = 0, compared = 0;
  void* context = NULL;
  cuda(pf_v1_cuda.get_device(&device, 0));
  cuda(pf_v1_cuda.retain_primary(&context, device));
  cuda(pf_v1_cuda.push_context(context));
  FILE* list = fopen("cases.txt", "r");
  require(list, "cases.txt must be in the current folder");
  double log_ratios = 0;
  for (test_case test; read_case(list, &test);) {
    printf("%-20s", test.name);
    fflush(stdout);
    size_t wrong = 0;
    for (int how = plainly; how < ways && wrong == 0; ++how) wrong = count_wrong(&test, (way)how);
    failures += wrong > 0;
    wrong > 0 ? printf(" WRONG in %zu elements", wrong) : printf(" right");
    const double ratio = wrong == 0 && test.rows[to_time] > 0 ? print_times(&test) : 0;
    if (ratio > 0) log_ratios += log(ratio), ++compared;
    printf("\n");
    for (size_t i = 0; i < test.tensors; ++i) free(test.data[i]);
  }
  fclose(list);
  if (compared > 0) printf("geometric mean: %.2fx torch.compile\n", exp(log_ratios / compared));
  printf("%d wrong\n", failures);
  return failures > 0;
}
