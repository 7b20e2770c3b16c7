// Reads a line, prints the model's answer as it comes, and so on until the input ends.
#include <pytorch/tokenizers/hf_tokenizer.h>

#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "language_model.h"

namespace {

using Tokens = std::vector<int64_t>;

constexpr int64_t context_length = 2048;
constexpr int64_t longest_answer = 512;

language_model_dims dims_of(int64_t past, int64_t count) {
  return {.sequence_length = count, .total_sequence_length = past + count, .past_sequence_length = past};
}

/// The tokens so far. The model keeps their keys and values in the carry block.
class Conversation {
 public:
  Conversation() {
    const language_model_dims longest = dims_of(context_length - 1, 1);
    carry_.resize(language_model_carry_bytes(&longest));
  }

  int64_t room() const { return context_length - past_; }
  void forget() { past_ = 0; }

  /// Appends the tokens, and gives the likeliest one to follow.
  int64_t append(const Tokens& tokens) {
    const language_model_dims dims = dims_of(past_, std::ssize(tokens));
    int64_t shape[3] = {};  // [1, positions, vocabulary]
    language_model_output_shape(&dims, 0, shape);
    logits_.resize(shape[1] * shape[2]);

    char message[256];
    const pf_options options = {.error_message = message,
                                .error_message_bytes = sizeof message,
                                .carry = carry_.data(),
                                .carry_bytes = carry_.size()};
    const language_model_inputs inputs = {.input_ids = tokens.data(), .attention_mask = mask_.data()};
    const language_model_outputs outputs = {.logits = logits_.data()};
    if (language_model_run(&dims, &inputs, &outputs, &options) != PF_OK) throw std::runtime_error(message);
    past_ += std::ssize(tokens);

    const auto last_row = logits_.end() - shape[2];
    return std::max_element(last_row, logits_.end()) - last_row;
  }

 private:
  std::vector<char> carry_;
  std::vector<float> logits_;
  Tokens mask_ = Tokens(context_length, 1);
  int64_t past_ = 0;
};

template <typename T>
T checked(tokenizers::Result<T> result) {
  if (!result.ok()) throw std::runtime_error("the tokenizer failed");
  return result.get();
}

Tokens encode(const tokenizers::Tokenizer& tokenizer, const std::string& text) {
  const std::vector<uint64_t> ids = checked(tokenizer.encode(text, 0, 0));
  return {ids.begin(), ids.end()};
}

void chat(const tokenizers::Tokenizer& tokenizer) {
  const std::string opening = "<|im_start|>system\nYou are a helpful AI assistant.";
  const int64_t end_of_turn = encode(tokenizer, "<|im_end|>").at(0);
  Conversation conversation;
  for (std::string line; std::cout << "> " << std::flush, std::getline(std::cin, line);) {
    const std::string turn = "<|im_end|>\n<|im_start|>user\n" + line + "<|im_end|>\n<|im_start|>assistant\n";
    const Tokens fresh = encode(tokenizer, opening + turn);
    if (std::ssize(fresh) + longest_answer > context_length) {
      std::cout << "That is too long for one turn.\n";
      continue;
    }
    Tokens prompt = encode(tokenizer, turn);
    if (std::ssize(prompt) + longest_answer > conversation.room()) {
      std::cout << "(The context is full, so the conversation starts anew.)\n";
      conversation.forget();
    }
    if (conversation.room() == context_length) prompt = fresh;
    int64_t token = conversation.append(prompt);
    for (int64_t count = 0; token != end_of_turn && count < longest_answer; ++count) {
      std::cout << checked(tokenizer.decode(0, token)) << std::flush;
      token = conversation.append({token});
    }
    std::cout << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: " << argv[0] << " FOLDER_OF_TOKENIZER_JSON\n";
    return 2;
  }
  tokenizers::HFTokenizer tokenizer;
  if (tokenizer.load(argv[1]) != tokenizers::Error::Ok)
    throw std::runtime_error(std::string("cannot read the tokenizer.json in ") + argv[1]);
  chat(tokenizer);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
