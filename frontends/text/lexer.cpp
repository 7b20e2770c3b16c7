#include "frontends/text/lexer.h"

#include <charconv>
#include <utility>

#include "ir/error.h"

namespace primfuse::text {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_word(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool continues_word(char c) { return starts_word(c) || is_digit(c); }

/// Whether all of `digits` is one number that `value` holds.
template <typename T, typename... Base>
bool read_number(std::string_view digits, T& value, Base... base) {
  const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base...);
  return error == std::errc() && stop == digits.data() + digits.size();
}

class Lexer {
 public:
  explicit Lexer(const SourceText& text) : text_(text), source_(text.contents) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (source_.starts_with(byte_order_mark)) at_ = byte_order_mark.size();
  }

  Token next() {
    const Place after_previous{line_, at_};
    skip_blanks();
    start_ = at_;
    // A cut-off file is reported where its text stops, not on a blank line after that.
    if (at_end()) return {Token::Kind::end, "", {}, after_previous, at_};
    if (starts_word(peek())) return word();
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return number();
    return peek() == '"' ? quoted() : symbol();
  }

 private:
  bool at_end() const { return at_ >= source_.size(); }
  char peek(size_t ahead = 0) const { return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0'; }
  std::string_view taken() const { return source_.substr(start_, at_ - start_); }

  void take_while(bool (*belongs)(char)) {
    while (!at_end() && belongs(peek())) ++at_;
  }

  Token token(Token::Kind kind, std::string_view text, Scalar number = {}) const {
    return {kind, std::string(text), number, {line_, start_}, at_};
  }

  [[noreturn]] void reject(const std::string& message) const { text_.reject({line_, start_}, message); }

  void skip_blanks() {
    while (peek() == ' ' || peek() == '\t' || peek() == '\r' || peek() == '\n' || peek() == '#') {
      if (peek() == '#') {
        take_while([](char c) { return c != '\n'; });
      } else if (source_[at_++] == '\n') {
        ++line_;
      }
    }
  }

  Token word() {
    take_while(continues_word);
    return token(Token::Kind::word, taken());
  }

  Token number() {
    take_while(is_digit);
    const size_t whole_digits = taken().size();
    if (peek() == '.' && peek(1) != '.') ++at_;
    take_while(is_digit);
    if ((peek() == 'e' || peek() == 'E') && (peek(1) == '+' || peek(1) == '-')) at_ += 2;
    take_while(continues_word);

    const bool is_hex = taken().starts_with("0x") &&
                        taken().find_first_not_of("0123456789abcdefABCDEF", 2) == std::string_view::npos;
    if (taken().size() == whole_digits || (is_hex && taken().size() > 2)) {
      uint64_t value = 0;
      if (!read_number(taken().substr(is_hex ? 2 : 0), value, is_hex ? 16 : 10))
        reject(fmt::format("the integer {} does not fit in 64 bits", taken()));
      const DType dtype = std::in_range<int64_t>(value) ? DType::i64 : DType::u64;
      return token(Token::Kind::number, taken(), Scalar::integer(static_cast<int64_t>(value), dtype));
    }
    double value = 0;
    if (!read_number(taken(), value)) reject(fmt::format("{} is not a number that f64 holds", taken()));
    return token(Token::Kind::number, taken(), Scalar::real(value));
  }

  Token quoted() {
    std::string text;
    for (++at_; peek() != '"';) {
      if (at_end() || peek() == '\n') reject("a string needs its closing \" on the same line");
      text += peek() == '\\' ? escape() : source_[at_++];
    }
    ++at_;
    return token(Token::Kind::quoted, text);
  }

  char escape() {
    const char kind = peek(1);
    at_ += 2;
    if (kind == '"' || kind == '\\') return kind;
    unsigned char code = 0;
    if (kind != 'x' || at_ + 2 > source_.size() || !read_number(source_.substr(at_, 2), code, 16)) {
      reject(R"(the escapes in a string are \", \\ and \xHH)");
    }
    at_ += 2;
    return static_cast<char>(code);
  }

  Token symbol() {
    for (const std::string_view known :
         {"...", "->", "==", "!=", "<=", ">=", "<<", ">>", "..", "//", "**", "(", ")", "[", "]", "{", "}",
          ",",   ":",  "=",  "+",  "-",  "*",  "/",  "%",  "@",  "<",  ">",  "&", "|", "^", "~", "."}) {
      if (!source_.substr(at_).starts_with(known)) continue;
      at_ += known.size();
      return token(Token::Kind::symbol, known);
    }
    const auto code = static_cast<unsigned char>(peek());
    if (code == '\'') reject("a string needs double quotes");
    if (code > ' ' && code < 0x7f) reject(fmt::format("unexpected character '{}'", peek()));
    reject(fmt::format("unexpected byte 0x{:02x}; a name that is no identifier needs double quotes", code));
  }

  const SourceText& text_;
  std::string_view source_;
  size_t start_ = 0, at_ = 0;
  int line_ = 1;
};

}  // namespace

std::vector<Token> tokenize(const SourceText& source) {
  Lexer lexer(source);
  std::vector<Token> tokens;
  do {
    tokens.push_back(lexer.next());
  } while (tokens.back().kind != Token::Kind::end);
  return tokens;
}

}  // namespace primfuse::text
