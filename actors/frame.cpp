#include "actors/frame.hpp"

#include <utility>

namespace tactor {

using Kind = LoopPort::Kind;

Frame::Frame(const PlanLoop& loop, Tag& parent)
    : loop_(&loop), parent_(&parent), ports_(loop.ports.size()) {
  for (const LoopPort& port : loop.ports) {
    if (port.kind == Kind::Variable || port.kind == Kind::Invariant) ++enters_missing_;
  }
}

void Frame::accept(int port, const Tag& tag, Signal signal, Tensor value, Sink& sink) {
  if (started_ == 0) start_iteration(sink);
  Port& state = ports_[port];
  switch (loop_->ports[port].kind) {
    case Kind::Variable:
      --enters_missing_;
      // The first iteration is gone only if nothing in it takes this token.
      if (!iterations_.empty() && iterations_[0].tag.iteration == 0)
        sink.pass(port, signal, std::move(value), iterations_[0].tag);
      break;
    case Kind::Invariant:
      --enters_missing_;
      for (Iteration& iteration : iterations_) sink.pass(port, signal, value, iteration.tag);
      state = {true, signal, std::move(value)};
      break;
    case Kind::Next:
      if (tag.iteration + 1 < started_) {
        sink.pass(port, signal, std::move(value),
                  iterations_[tag.iteration + 1 - iterations_[0].tag.iteration].tag);
      } else {
        state = {true, signal, std::move(value)};
        next_is_wanted_ |= signal == Signal::Live;
      }
      break;
    case Kind::Exit:
      if (signal == Signal::Live && !std::exchange(state.has_token, true))
        sink.pass(port, signal, std::move(value), *parent_);
      break;
  }
  advance(sink);
}

void Frame::drained(const Tag& tag, Sink& sink) {
  iterations_[tag.iteration - iterations_[0].tag.iteration].is_drained = true;
  while (!iterations_.empty() && iterations_[0].is_drained) iterations_.pop_front();
  advance(sink);
}

void Frame::advance(Sink& sink) {
  if (next_is_wanted_ && std::ssize(iterations_) < loop_->parallel_iterations)
    start_iteration(sink);
  if (!is_done()) return;
  for (int port = 0; port < std::ssize(ports_); ++port) {
    if (loop_->ports[port].kind == Kind::Exit && !ports_[port].has_token)
      sink.pass(port, Signal::Dead, {}, *parent_);
  }
}

void Frame::start_iteration(Sink& sink) {
  Tag& tag = iterations_.emplace_back().tag;
  tag.run = parent_->run;
  tag.frame = this;
  tag.iteration = started_++;
  next_is_wanted_ = false;
  sink.open(tag);
  const Kind unused = tag.iteration == 0 ? Kind::Next : Kind::Variable;
  for (int port = 0; port < std::ssize(ports_); ++port) {
    const Kind kind = loop_->ports[port].kind;
    Port& state = ports_[port];
    if (kind == unused) {
      sink.pass(port, Signal::Dead, {}, tag);
    } else if (kind == Kind::Invariant && state.has_token) {
      sink.pass(port, state.signal, state.value, tag);
    } else if (kind == Kind::Next && std::exchange(state.has_token, false)) {
      sink.pass(port, state.signal, std::exchange(state.value, {}), tag);
    }
  }
  sink.started(tag);
}

}  // namespace tactor
