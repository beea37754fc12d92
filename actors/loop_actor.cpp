#include "actors/loop_actor.hpp"

#include "actors/run.hpp"

namespace tactor {

void LoopActor::connect(std::span<Actor* const> actors) {
  for (const LoopPort& port : loop_->ports) {
    ports_.emplace_back(port.routes, actors);
    if (port.kind != LoopPort::Kind::Exit) tokens_per_iteration_ += ports_.back().tokens();
  }
}

void LoopActor::handle(EnvelopePtr envelope, Seat& seat) noexcept {
  seat_ = &seat;
  Tag& tag = *envelope->tag;
  Frame* frame = tag.frame;
  if (envelope->kind == Envelope::Kind::Drained) {
    frame->drained(tag, *this);
  } else {
    const LoopPort::Kind kind = loop_->ports[envelope->slot].kind;
    bool opens_frame = false;
    if (kind == LoopPort::Kind::Variable || kind == LoopPort::Kind::Invariant) {
      const auto [entry, is_new] = frames_.try_emplace(&tag, *loop_, tag);
      frame = &entry->second;
      opens_frame = is_new;
    }
    frame->accept(envelope->slot, tag, envelope->signal, std::move(envelope->value), *this);
    // The frame keeps its first token, so that the parent lasts as long as it does.
    if (!opens_frame) release_tokens(tag, 1, seat);
  }
  if (!frame->is_done()) return;
  Tag& parent = frame->parent();
  frames_.erase(&parent);
  release_tokens(parent, 1, seat);
}

/// All its tokens count from the start, even those that are yet to come; and one more, until
/// `started`.
void LoopActor::open(Tag& iteration) {
  iteration.loop = this;
  iteration.outstanding.store(tokens_per_iteration_ + 1, std::memory_order_relaxed);
}

void LoopActor::started(Tag& iteration) { release_tokens(iteration, 1, *seat_); }

void LoopActor::pass(int port, Signal signal, Tensor value, Tag& tag) {
  const Router& router = ports_[port];
  if (loop_->ports[port].kind == LoopPort::Kind::Exit)
    tag.outstanding.fetch_add(router.tokens(), std::memory_order_relaxed);
  router.send({&value, 1}, signal, tag, *seat_);
}

}  // namespace tactor
