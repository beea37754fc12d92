#pragma once

#include <tactor/kernel.hpp>

#include <string_view>

namespace tactor {

/// Tells a tracer, if there is one, of the time from its construction to its destruction.
class TracedSpan {
 public:
  /// Both strings must outlive it.
  TracedSpan(Tracer* tracer, std::string_view name, std::string_view op)
      : tracer_(tracer), name_(name), op_(op) {
    if (tracer_ != nullptr) start_ = Tracer::Clock::now();
  }
  TracedSpan(const TracedSpan&) = delete;
  TracedSpan& operator=(const TracedSpan&) = delete;
  ~TracedSpan() {
    if (tracer_ != nullptr) tracer_->record(name_, op_, start_);
  }

 private:
  Tracer* tracer_;
  std::string_view name_;
  std::string_view op_;
  Tracer::Clock::time_point start_;
};

}  // namespace tactor
