#include "cli/progress_bar.h"

#include <fmt/core.h>

#include <string>
#include <utility>

#include "aot/workers/process.h"

namespace primfuse {

void ProgressBar::draw(double fraction, std::string_view caption) {
  constexpr int width = 30;
  if (!errors_go_to_terminal() || std::chrono::steady_clock::now() - start_ < std::chrono::seconds(1)) return;
  fmt::print(stderr, "\r[{:<{}}] {}\x1b[K", std::string(static_cast<size_t>(fraction * width), '#'), width,
             caption);
  visible_ = true;
}

void ProgressBar::clear() {
  if (std::exchange(visible_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace primfuse
