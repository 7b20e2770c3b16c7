#pragma once

#include <chrono>
#include <string_view>

namespace primfuse {

/// A line on standard error that shows only at a terminal, and only once the work has taken a second.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void draw(double fraction, std::string_view caption);
  void clear();

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool visible_ = false;
};

}  // namespace primfuse
