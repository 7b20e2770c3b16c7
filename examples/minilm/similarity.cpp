// Embeds a few sentences with all-MiniLM-L6-v2 in one batch, and prints their cosine similarities.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <vector>

#include "minilm.h"

namespace {

struct Sentence {
  const char* text;
  std::vector<int64_t> tokens;  // From the model's vocab.txt, between [CLS] and [SEP].
};

const std::vector<Sentence> sentences = {
    {"A man is playing a guitar on stage.", {101, 1037, 2158, 2003, 2652, 1037, 2858, 2006, 2754, 1012, 102}},
    {"Someone is performing music at a concert.", {101, 2619, 2003, 4488, 2189, 2012, 1037, 4164, 1012, 102}},
    {"The stock market fell sharply today.", {101, 1996, 4518, 3006, 3062, 9249, 2651, 1012, 102}},
    {"Share prices dropped after the news.", {101, 3745, 7597, 3333, 2044, 1996, 2739, 1012, 102}},
    {"My cat sleeps in the sun.", {101, 2026, 4937, 25126, 1999, 1996, 3103, 1012, 102}},
};

using Embedding = std::vector<float>;

float dot(const Embedding& a, const Embedding& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0F);
}

float cosine(const Embedding& a, const Embedding& b) { return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b)); }

/// A sentence's embedding is the mean of its tokens' states.
Embedding mean_state(const float* states, size_t tokens, size_t width) {
  Embedding mean(width);
  for (size_t i = 0; i < tokens * width; ++i) mean[i % width] += states[i] / tokens;
  return mean;
}

}  // namespace

int main() {
  const size_t batch = sentences.size();
  size_t length = 0;
  for (const Sentence& sentence : sentences) length = std::max(length, sentence.tokens.size());

  // Shorter sentences are padded with token 0, which the mask hides.
  std::vector<int64_t> ids(batch * length), mask(ids.size()), types(ids.size());
  for (size_t i = 0; i < batch; ++i) {
    const std::vector<int64_t>& tokens = sentences[i].tokens;
    std::copy(tokens.begin(), tokens.end(), &ids[i * length]);
    std::fill_n(&mask[i * length], tokens.size(), 1);
  }

  const minilm_dims dims{static_cast<int64_t>(batch), static_cast<int64_t>(length)};
  int64_t shape[3];
  if (const int rank = minilm_output_shape(&dims, 0, shape); rank < 0) {
    std::fprintf(stderr, "%s\n", pf_status_message(-rank));
    return 1;
  }
  const size_t width = shape[2];
  std::vector<float> states(batch * length * width);

  const minilm_inputs inputs{ids.data(), mask.data(), types.data()};
  const minilm_outputs outputs{states.data()};
  if (const pf_status status = minilm_run(&dims, &inputs, &outputs, nullptr); status != PF_OK) {
    std::fprintf(stderr, "%s\n", pf_status_message(status));
    return 1;
  }

  std::vector<Embedding> embeddings;
  for (size_t i = 0; i < batch; ++i) {
    embeddings.push_back(mean_state(&states[i * length * width], sentences[i].tokens.size(), width));
  }
  for (size_t i = 0; i < batch; ++i) {
    for (const Embedding& other : embeddings) std::printf("%7.3f", cosine(embeddings[i], other));
    std::printf("  %s\n", sentences[i].text);
  }
}
