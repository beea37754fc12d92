#pragma once

#include <tactor/options.hpp>

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

namespace tactor::cli {

/// Gives each step its deadline. A run notices that only between kernels, and planning not at all,
/// so this also ends the process, with status 1, if a step overstays.
class Watchdog {
 public:
  /// With 0 seconds, it does nothing. It calls `before_exit` from a thread of its own.
  Watchdog(double seconds, std::function<void()> before_exit);

  /// Starts the clock for a step, and returns the options to run it with.
  RunOptions start();
  void stop() { deadline_ = Clock::time_point::max(); }

 private:
  using Clock = std::chrono::steady_clock;

  void watch(const std::stop_token& done) const;

  std::chrono::duration<double> limit_;
  std::function<void()> before_exit_;
  std::atomic<Clock::time_point> deadline_ = Clock::time_point::max();
  std::jthread thread_;
};

}  // namespace tactor::cli
