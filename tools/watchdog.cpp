#include "watchdog.hpp"

#include <fmt/core.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "terminal.hpp"

namespace tactor::cli {

Watchdog::Watchdog(double seconds, std::function<void()> before_exit)
    : limit_(seconds), before_exit_(std::move(before_exit)) {
  // A longer time would overflow the clock.
  constexpr std::chrono::years kForever{100};
  if (seconds > 0 && limit_ < kForever) {
    thread_ = std::jthread([this](const std::stop_token& done) { watch(done); });
  }
}

RunOptions Watchdog::start() {
  if (!thread_.joinable()) return {};
  const Clock::time_point deadline = Clock::now() + std::chrono::ceil<Clock::duration>(limit_);
  deadline_.store(deadline, std::memory_order_relaxed);
  return {.deadline = deadline};
}

void Watchdog::watch(const std::stop_token& done) const {
  // Time for the run to end by itself.
  constexpr std::chrono::milliseconds kGrace{100};
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  while (!timer.wait_for(lock, done, kGrace, [&] { return done.stop_requested(); })) {
    if (Clock::now() - kGrace < deadline_.load()) continue;
    print_error(
        fmt::format("DeadlineExceeded: the step passed its deadline of {} s", limit_.count()));
    before_exit_();
    std::_Exit(EXIT_FAILURE);
  }
}

}  // namespace tactor::cli
