#pragma once

#include <tactor/kernel.hpp>

#include <cstdint>
#include <deque>
#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace tactor {

/// When each node ran, and on which thread, over any number of runs. All members may be called
/// from many threads at once.
///
///     Trace trace;
///     step.run(feeds, {.tracer = &trace});
///     trace.write("trace.json");
class Trace : public Tracer {
 public:
  static constexpr int64_t kDefaultMaxEvents = 500'000;

  /// It keeps the last `max_events` spans to end, each in about 100 bytes and its name. A fused
  /// node ends after its ops, so those that are kept never lose the span around them.
  explicit Trace(int64_t max_events = kDefaultMaxEvents);

  void record(std::string_view name, std::string_view op, Clock::time_point start) override;

  /// The spans that it holds, and those that made room for them.
  int64_t size() const;
  int64_t dropped() const;

  /// Chrome's trace format, which Perfetto opens. Times count from this object's construction.
  std::string to_json() const;
  /// Replaces the file in one step, or leaves it as it was.
  void write(const std::filesystem::path& path) const;

 private:
  struct Event {
    std::string name;
    std::string op;
    std::thread::id thread;
    Clock::time_point start;
    Clock::time_point end;
  };

  int64_t max_events_;
  Clock::time_point origin_ = Clock::now();

  mutable std::mutex mutex_;
  std::deque<Event> events_;
  int64_t dropped_ = 0;
};

}  // namespace tactor
