#include "tests/targets/ptx/tokens.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <memory>
#include <utility>

namespace ptx {
namespace {

bool is_in_name(unsigned char c) { return std::isalnum(c) || c == '_' || c == '$' || c == '%'; }

/// All of the text if the mark is not in it.
size_t length_through(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark, 1);
  return at == std::string_view::npos ? text.size() : at + mark.size();
}

std::string_view first_token(std::string_view text) {
  while (!text.empty()) {
    if (std::isspace(static_cast<unsigned char>(text[0]))) {
      text.remove_prefix(1);
    } else if (text.starts_with("//") || text.starts_with("/*")) {
      text.remove_prefix(length_through(text, text[1] == '/' ? "\n" : "*/"));
    } else {
      break;
    }
  }
  if (text.starts_with('"')) return text.substr(0, length_through(text, "\""));
  if (text.empty() || (!is_in_name(text[0]) && text[0] != '.')) return text.substr(0, 1);
  size_t end = 1;
  while (end < text.size()) {
    if (is_in_name(text[end]) || (text[end] == '.' && text[0] != '.')) {
      ++end;
    } else if (text.substr(end).starts_with("::")) {
      end += 2;
    } else {
      break;
    }
  }
  return text.substr(0, end);
}

}  // namespace

std::string_view Tokens::take() {
  const size_t end = next_.data() - text_.data() + next_.size();
  taken_end_ = text_.begin() + end;
  return std::exchange(next_, first_token(text_.substr(end)));
}

bool Tokens::accept(std::string_view token) {
  if (next_ != token) return false;
  take();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) fail(joined("expected `", token, "` but found `", next_, '`'));
}

void Tokens::skip_line() {
  const std::string_view rest = text_.substr(next_.data() - text_.data());
  next_ = rest.substr(0, rest.find('\n'));
  take();
}

void Tokens::skip_brackets(std::string_view open, std::string_view close) {
  expect(open);
  for (int depth = 1; depth > 0;) {
    if (next_.empty()) expect(close);
    const std::string_view token = take();
    depth += (token == open) - (token == close);
  }
}

bool Tokens::at_number() const {
  return next_ == "-" || (!next_.empty() && next_[0] >= '0' && next_[0] <= '9');
}

uint64_t Tokens::number(bool wide) {
  const bool is_negative = accept("-");
  std::string_view digits = take();
  const auto parse = [&](auto value, auto... base) {
    const char *const begin = std::to_address(digits.begin()), *const end = begin + digits.size();
    const auto [stop, error] = std::from_chars(begin, end, value, base...);
    if (stop != end || error != std::errc{}) fail("expected a number");
    return value;
  };
  const auto real = [&](double value) -> uint64_t {
    if (is_negative) value = -value;
    return wide ? std::bit_cast<uint64_t>(value) : std::bit_cast<uint32_t>(static_cast<float>(value));
  };
  if (digits.find('.') != std::string_view::npos) return real(parse(0.0));
  if (digits.ends_with('U')) digits.remove_suffix(1);
  const int prefix = digits.size() > 2 && digits[0] == '0' ? std::tolower(digits[1]) : 0;
  const bool is_hexadecimal = prefix == 'x' || prefix == 'f' || prefix == 'd';
  if (is_hexadecimal) digits.remove_prefix(2);
  const uint64_t bits = parse(uint64_t{}, is_hexadecimal ? 16 : digits.starts_with('0') ? 8 : 10);
  if (prefix == 'f' || prefix == 'd') {
    // Converting would quieten a NaN.
    if (!is_negative && wide == (prefix == 'd')) return bits;
    return real(prefix == 'd' ? std::bit_cast<double>(bits)
                              : std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  return is_negative ? -bits : bits;
}

void Tokens::fail(const std::string& why) const {
  const std::string_view before(text_.begin(), taken_end_);
  std::string_view line = text_.substr(before.rfind('\n') + 1);
  line = line.substr(0, line.find('\n'));
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  throw Fault(
      joined("line ", std::ranges::count(before, '\n') + 1, " of the PTX: ", why, ", in `", line, '`'));
}

}  // namespace ptx
