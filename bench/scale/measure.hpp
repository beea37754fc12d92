#pragma once

#include <chrono>
#include <functional>
#include <string_view>
#include <utility>

namespace tactor::bench {

class Stopwatch {
 public:
  /// The seconds since the last lap, or since construction.
  double lap() {
    const Clock::time_point start = std::exchange(start_, Clock::now());
    return std::chrono::duration<double>(start_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// The seconds that a warm call takes: the median of several rounds.
double median_seconds(const std::function<void()>& action);

/// Of this process, in millions of bytes.
double resident_megabytes();
double peak_megabytes();

/// Runs `action` in a child process, whose memory then tells of nothing else, and throws if that
/// fails. Threads do not survive a fork, so this process must never have made a session.
void in_own_process(std::string_view title, const std::function<void()>& action);

}  // namespace tactor::bench
