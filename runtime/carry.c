/* The block in which a model keeps tensors between calls.

   It starts with a checksum and a pf_v2_place for each tensor. A block of zeros has no places yet. The
   tensors follow, each from a cache line on. They move if one runs out of room, or if the block was copied to
   another alignment. Each then gets an equal number of the spare positions. */
#include "driver_checks.h"

static int64_t header_bytes(const pf_v2_carry* carry) {
  return (int64_t)(sizeof(uint64_t) + carry->count * sizeof(pf_v2_place));
}

static char* place_in_header(const pf_v2_carry* carry, int tensor) {
  return carry->block + sizeof(uint64_t) + tensor * sizeof(pf_v2_place);
}

/* Never 0. */
static uint64_t checksum(const pf_v2_carry* carry) {
  uint64_t sum = carry->library;
  for (int i = 0; i < carry->count; ++i) {
    const pf_v2_place* at = &carry->tensors[i].place;
    const uint64_t words[] = {at->offset, at->capacity,       at->start,   at->length,
                              at->rows,   at->position_bytes, at->extents, at->has_slid};
    for (size_t j = 0; j < sizeof words / sizeof *words; ++j) sum = pf_mix(sum + words[j]);
  }
  return sum | 1U;
}

static void write_header(const pf_v2_carry* carry) {
  const uint64_t sum = checksum(carry);
  memcpy(carry->block, &sum, sizeof sum);
  for (int i = 0; i < carry->count; ++i)
    memcpy(place_in_header(carry, i), &carry->tensors[i].place, sizeof(pf_v2_place));
}

/* A window needs room to slide in, or it would move in each call. */
static int64_t least_capacity(const pf_v2_carried* tensor) {
  return tensor->needed * (tensor->slides ? 2 : 1);
}

static int64_t bytes_per_position(const pf_v2_carried* tensor) {
  return tensor->rows * tensor->position_bytes;
}

PF_V2_DEFINE int64_t pf_v2_carry_bytes(const pf_v2_carry* carry) {
  int64_t bytes = header_bytes(carry);
  for (int i = 0; i < carry->count; ++i) {
    const pf_v2_carried* tensor = &carry->tensors[i];
    bytes =
        pf_add(bytes, pf_add(pf_mul(least_capacity(tensor), bytes_per_position(tensor)), PF_V2_ALIGNMENT));
  }
  return bytes;
}

static bool has_its_shape(const pf_v2_carried* tensor) { return tensor->place.extents == tensor->extents; }

static bool can_stay(const pf_v2_carry* carry, const pf_v2_carried* tensor) {
  return has_its_shape(tensor) && tensor->place.start + tensor->needed <= tensor->place.capacity &&
         (uintptr_t)(carry->block + tensor->place.offset) % PF_V2_ALIGNMENT == 0;
}

static int64_t spare_positions(const pf_v2_carry* carry, int64_t spare_bytes) {
  int64_t each = 0, most = INT32_MAX;
  for (int i = 0; i < carry->count; ++i) {
    const pf_v2_carried* tensor = &carry->tensors[i];
    if (!tensor->grows) continue;
    each += bytes_per_position(tensor);
    /* A kernel's addresses have 32 bits. */
    most = pf_min(most, INT32_MAX / pf_max(bytes_per_position(tensor), 1) - least_capacity(tensor));
  }
  return pf_max(pf_min(spare_bytes / pf_max(each, 1), most), 0);
}

/* Moves the row, if that goes in the given direction. */
static void move_row(const pf_v2_carry* carry, const pf_v2_carried* tensor, int64_t row, bool down) {
  const pf_v2_place *from = &tensor->earlier, *to = &tensor->place;
  char* source = carry->block + from->offset + (row * from->capacity + from->start) * to->position_bytes;
  char* target = carry->block + to->offset + row * to->capacity * to->position_bytes;
  if (down ? target < source : target > source) memmove(target, source, to->length * to->position_bytes);
}

PF_V2_DEFINE void pf_v2_move_carried(pf_v2_carry* carry) {
  /* The rows keep their order. So no row lands on one that has yet to move. */
  for (int i = 0; i < carry->count; ++i) {
    const pf_v2_carried* tensor = &carry->tensors[i];
    for (int64_t row = 0; tensor->place.length > 0 && row < tensor->rows; ++row)
      move_row(carry, tensor, row, true);
  }
  for (int i = carry->count - 1; i >= 0; --i) {
    const pf_v2_carried* tensor = &carry->tensors[i];
    for (int64_t row = tensor->rows - 1; tensor->place.length > 0 && row >= 0; --row)
      move_row(carry, tensor, row, false);
  }
  write_header(carry);
  carry->must_move = false;
}

static void lay_out_anew(const pf_v2_carry* carry, int64_t spare) {
  int64_t end = header_bytes(carry);
  for (int i = 0; i < carry->count; ++i) {
    pf_v2_carried* tensor = &carry->tensors[i];
    const int64_t capacity = least_capacity(tensor) + (tensor->grows ? spare : 0);
    const int64_t offset = end + (int64_t)(-(uintptr_t)(carry->block + end) % PF_V2_ALIGNMENT);
    const int64_t length = has_its_shape(tensor) ? pf_min(tensor->place.length, capacity) : 0;
    tensor->earlier = tensor->place;
    tensor->place = (pf_v2_place){offset,
                                  capacity,
                                  0,
                                  length,
                                  tensor->rows,
                                  tensor->position_bytes,
                                  tensor->extents,
                                  tensor->earlier.has_slid};
    end = offset + capacity * bytes_per_position(tensor);
  }
}

/* Fills in the places, and says whether the block is all zeros so far. */
static pf_status read_header(const pf_v2_call* call, const pf_v2_carry* carry, bool* is_first) {
  *is_first = true;
  for (int64_t i = 0; *is_first && i < header_bytes(carry); ++i) *is_first = carry->block[i] == 0;
  for (int i = 0; i < carry->count; ++i) {
    pf_v2_carried* tensor = &carry->tensors[i];
    tensor->place = (pf_v2_place){
        0, 0, 0, tensor->first_length, tensor->rows, tensor->position_bytes, tensor->extents, 0};
    if (!*is_first) memcpy(&tensor->place, place_in_header(carry, i), sizeof(pf_v2_place));
  }
  uint64_t sum = 0;
  memcpy(&sum, carry->block, sizeof sum);
  if (*is_first || sum == checksum(carry)) return PF_OK;
  return pf_v2_fail(call, PF_ERROR_CARRY, "the carry block is neither all zeros nor written by this library");
}

static pf_status check_tensor(const pf_v2_call* call, const pf_v2_carried* tensor) {
  const pf_v2_place* at = &tensor->place;
  if ((uint64_t)(at->offset + at->rows * at->capacity * at->position_bytes) > call->options.carry_bytes)
    return pf_v2_fail(call, PF_ERROR_CARRY, "the carry block is smaller than it was, and lacks some of %s",
                      tensor->name);
  if (tensor->past > 0 && !has_its_shape(tensor))
    return pf_v2_fail(call, PF_ERROR_CARRY, "the carry block holds %s with other dims", tensor->name);
  if (tensor->past <= at->length) return PF_OK;
  return pf_v2_fail(call, PF_ERROR_CARRY,
                    "the dims give %s a past of %lld, but the carry block holds only %lld", tensor->name,
                    (long long)tensor->past, (long long)at->length);
}

/* A smaller past cannot bring back what a call has dropped or overwritten. */
static pf_status check_going_back(const pf_v2_call* call, const pf_v2_carry* carry) {
  bool goes_back = false, restarts = true;
  const pf_v2_carried *overwritten = NULL, *slid = NULL;
  for (int i = 0; i < carry->count; ++i) {
    const pf_v2_carried* tensor = &carry->tensors[i];
    goes_back = goes_back || tensor->past < tensor->place.length;
    restarts = restarts && (!tensor->grows || tensor->past == 0);
    if (tensor->forgets) overwritten = tensor;
    if (tensor->place.has_slid) slid = tensor;
  }
  const pf_v2_carried* lost = overwritten || restarts ? overwritten : slid;
  if (!goes_back || !lost) return PF_OK;
  return pf_v2_fail(
      call, PF_ERROR_CARRY,
      "the dims go back, but the earlier %s is gone; keep a copy of the carry block, or zero it", lost->name);
}

static pf_status refuse_size(const pf_v2_call* call, int64_t bytes) {
  return pf_v2_fail(call, PF_ERROR_CAPACITY, "the carry block needs %lld bytes, but has %zu",
                    (long long)bytes, call->options.carry_bytes);
}

PF_V2_DEFINE pf_status pf_v2_open_carry(const pf_v2_call* call, pf_v2_carry* carry) {
  const int64_t needed = pf_v2_carry_bytes(carry);
  const int64_t given =
      call->options.carry_bytes < INT64_MAX ? (int64_t)call->options.carry_bytes : INT64_MAX;
  carry->block = call->options.carry;
  PF_V2_TRY(pf_check_pointer(call, carry->block, "pf_options.carry"));
  if (given < needed) return refuse_size(call, needed);
  bool is_first = false, stays = true;
  PF_V2_TRY(read_header(call, carry, &is_first));
  for (int i = 0; i < carry->count; ++i) {
    PF_V2_TRY(check_tensor(call, &carry->tensors[i]));
    stays = stays && can_stay(carry, &carry->tensors[i]);
  }
  PF_V2_TRY(check_going_back(call, carry));
  if (is_first || !stays) lay_out_anew(carry, spare_positions(carry, given - needed));
  carry->must_move = !is_first && !stays;
  return PF_OK;
}

static void copy_in(pf_v2_carry* carry, const pf_v2_carried* tensor) {
  const int64_t bytes = tensor->length * tensor->position_bytes;
  char* first = pf_carried_data(carry, (int)(tensor - carry->tensors));
  for (int64_t row = 0; bytes > 0 && row < tensor->rows; ++row)
    memcpy(first + row * tensor->place.capacity * tensor->position_bytes, tensor->source + row * bytes,
           bytes);
}

PF_V2_DEFINE pf_status pf_v2_close_carry(const pf_v2_call* call, pf_v2_carry* carry, pf_status status) {
  if (call->out_of_memory) status = PF_ERROR_OUT_OF_MEMORY;
  if (status != PF_OK && !carry->is_written) return status;
  if (carry->must_move) pf_v2_move_carried(carry);
  for (int i = 0; i < carry->count; ++i) {
    pf_v2_carried* tensor = &carry->tensors[i];
    if (status == PF_OK && tensor->source) copy_in(carry, tensor);
    if (status == PF_OK) tensor->place.start += tensor->dropped;
    tensor->place.has_slid =
        (tensor->place.has_slid && tensor->past > 0) || (status == PF_OK && tensor->dropped > 0);
    tensor->place.length = status == PF_OK ? tensor->length : tensor->past;
  }
  write_header(carry);
  return status;
}
