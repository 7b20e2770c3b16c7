#pragma once

#include <fmt/format.h>

#include <concepts>
#include <string>
#include <string_view>

namespace primfuse {

template <typename T>
concept Printable = requires(const T& value) {
  { to_text(value) } -> std::convertible_to<std::string_view>;
};

/// The items of a range between commas.
template <typename Range>
std::string joined(const Range& items, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += fmt::format("{}{}", before, item);
    before = separator;
  }
  return text;
}

/// The name as .pf writes it: itself if it is an identifier, otherwise in double quotes.
std::string quoted_if_needed(std::string_view name);
/// In double quotes, with \", \\ and \xHH for control characters.
std::string quoted_text(std::string_view text);

/// A visitor for std::visit, made of lambdas.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace primfuse

/// Whatever has a `to_text` can be formatted.
template <primfuse::Printable T>
struct fmt::formatter<T> : fmt::formatter<std::string_view> {
  template <typename Context>
  auto format(const T& value, Context& context) const {
    return fmt::formatter<std::string_view>::format(to_text(value), context);
  }
};
