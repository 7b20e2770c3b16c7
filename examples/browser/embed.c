// The two functions that index.html calls.

#include "minilm.h"

enum { most_tokens = 128, width = 384 };

static int64_t tokens[most_tokens];

int64_t* token_buffer(void) { return tokens; }

/// The sum of the first `count` tokens' embeddings, or NULL after an error.
const float* embed(int count) {
  static int64_t mask[most_tokens], segments[most_tokens];
  static float hidden[most_tokens][width];
  for (int i = 0; i < most_tokens; ++i) mask[i] = 1;
  const minilm_inputs inputs = {.input_ids = tokens, .attention_mask = mask, .token_type_ids = segments};
  if (minilm_run(&(minilm_dims){.sequence_length = count}, &inputs, &(minilm_outputs){hidden[0]}, NULL) !=
      PF_OK)
    return NULL;
  for (int token = 1; token < count; ++token) {
    for (int i = 0; i < width; ++i) hidden[0][i] += hidden[token][i];
  }
  return hidden[0];
}
