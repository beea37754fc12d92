#pragma once

#include <unordered_map>
#include <vector>

#include "actors/frame.hpp"
#include "actors/router.hpp"

namespace tactor {

/// One loop of a plan. It keeps a Frame for each tag that is inside it, and retags their tokens.
class LoopActor final : public Actor, private Frame::Sink {
 public:
  LoopActor(caf::actor_config& config, Scheduler& home, const PlanLoop& loop)
      : Actor(config, &home), loop_(&loop) {}

  void connect(std::span<Actor* const> actors);

 private:
  void handle(EnvelopePtr envelope, Seat& seat) noexcept override;
  void open(Tag& iteration) override;
  void pass(int port, Signal signal, Tensor value, Tag& tag) override;
  void started(Tag& iteration) override;

  const PlanLoop* loop_;
  std::vector<Router> ports_;
  int tokens_per_iteration_ = 0;
  std::unordered_map<Tag*, Frame> frames_;
  /// While a message is handled.
  Seat* seat_ = nullptr;
};

}  // namespace tactor
