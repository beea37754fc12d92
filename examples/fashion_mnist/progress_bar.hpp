#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <string_view>

/// Redraws one line of a terminal. Elsewhere it prints only the finished bar.
inline void show_progress(std::string_view title, double fraction, std::string_view status) {
  constexpr int kWidth = 30;
  const bool is_done = fraction >= 1;
  const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  if (!is_done && !is_terminal) return;
  fmt::print("{}{} [{:.<{}}] {}{}", is_terminal ? "\r\x1b[K" : "", title,
             std::string(static_cast<size_t>(fraction * kWidth), '#'), kWidth, status,
             is_done ? "\n" : "");
  std::fflush(stdout);
}
