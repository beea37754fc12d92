#include <tactor/inspect.hpp>
#include <tactor/trace.hpp>

#include <fmt/format.h>
// Boost.JSON's own sources, which spares a shared library.
#include <boost/json/src.hpp>

#include <algorithm>
#include <iterator>
#include <map>
#include <unordered_map>

#include "core/check.hpp"
#include "wire/file.hpp"

namespace tactor {
namespace {

/// Turns names into JSON strings, each once.
class Quoter {
 public:
  const std::string& operator()(const std::string& text) {
    const auto [entry, is_new] = quoted_.try_emplace(text);
    if (!is_new) return entry->second;
    entry->second = boost::json::serialize(boost::json::string_view(text));
    // JSON cannot hold bytes that are not UTF-8, and only the parser looks for them.
    boost::json::error_code error;
    boost::json::parse(entry->second, error);
    if (error) entry->second = boost::json::serialize(boost::json::string_view(printable(text)));
    return entry->second;
  }

 private:
  std::unordered_map<std::string, std::string> quoted_;
};

double microseconds(Tracer::Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

}  // namespace

Trace::Trace(int64_t max_events) : max_events_(max_events) {
  require(max_events > 0, "max_events is {}, but must be positive", max_events);
}

void Trace::record(std::string_view name, std::string_view op, Clock::time_point start) {
  const Clock::time_point end = Clock::now();
  Event event{std::string(name), std::string(op), std::this_thread::get_id(), start, end};
  const std::scoped_lock lock(mutex_);
  if (std::ssize(events_) == max_events_) {
    events_.pop_front();
    ++dropped_;
  }
  events_.push_back(std::move(event));
}

int64_t Trace::size() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(events_);
}

int64_t Trace::dropped() const {
  const std::scoped_lock lock(mutex_);
  return dropped_;
}

std::string Trace::to_json() const {
  std::unique_lock lock(mutex_);
  // Viewers want a span before those inside it, even where their starts are equal.
  std::vector<Event> events(events_.rbegin(), events_.rend());
  const int64_t dropped = dropped_;
  lock.unlock();
  std::ranges::stable_sort(events, {}, &Event::start);

  std::string json = fmt::format(
      R"({{"displayTimeUnit":"ns","otherData":{{"max_events":{},"dropped_events":{}}},)"
      R"("traceEvents":[{{"ph":"M","pid":1,"name":"process_name","args":{{"name":"tactor"}}}})",
      max_events_, dropped);
  const auto next_line = [&json] { return std::back_inserter(json += ",\n"); };
  if (dropped > 0) {
    fmt::format_to(next_line(),
                   R"({{"ph":"i","s":"p","pid":1,"tid":1,"ts":0,"name":"{} events dropped"}})",
                   dropped);
  }
  std::map<std::thread::id, size_t> tracks;
  Quoter quote;
  for (Event& event : events) {
    const auto [track, is_new] = tracks.try_emplace(event.thread, tracks.size() + 1);
    if (is_new) {
      fmt::format_to(
          next_line(),
          R"({{"ph":"M","pid":1,"tid":{0},"name":"thread_name","args":{{"name":"thread {0}"}}}})",
          track->second);
    }
    // A fused node is named for its last op, whose time a sum by name would count twice.
    if (event.op == "Fused") event.name += " (fused)";
    fmt::format_to(next_line(),
                   R"({{"ph":"X","pid":1,"tid":{},"ts":{:.3f},"dur":{:.3f},"name":{},"cat":{}}})",
                   track->second, microseconds(event.start - origin_),
                   microseconds(event.end - event.start), quote(event.name), quote(event.op));
  }
  json += "]}\n";
  return json;
}

void Trace::write(const std::filesystem::path& path) const { wire::replace_file(path, to_json()); }

}  // namespace tactor
