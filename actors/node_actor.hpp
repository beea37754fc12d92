#pragma once

#include <span>
#include <vector>

#include "actors/actor.hpp"
#include "actors/readiness.hpp"
#include "core/plan.hpp"
#include "core/specialization.hpp"

namespace tactor {

/// The routes out of a node, or into a plan, with their actors looked up.
class Router {
 public:
  Router() = default;
  Router(std::span<const Route> routes, std::span<Actor* const> actors);

  /// The tokens that `send` sends.
  int tokens() const { return tokens_; }

  /// Stores the fetched outputs in the run, and sends the rest on, emptying `outputs`. Where a live
  /// node left an output empty, the token is dead.
  void send(std::span<Tensor> outputs, Signal signal, Tag& tag, Seat& seat) const;

 private:
  struct Link : Route {
    Actor* actor;
  };

  std::vector<Link> links_;
  int tokens_ = 0;
};

/// One node of a plan. It fires once for each tag, and knows nothing of its op.
class NodeActor final : public Actor {
 public:
  NodeActor(caf::actor_config& config, Scheduler& home, const PlanNode& planned);

  void connect(Router router) { router_ = std::move(router); }

 private:
  void handle(EnvelopePtr envelope, Seat& seat) noexcept override;
  void claim_variables(Firing& firing) const;
  void compute(Firing& firing, Seat& seat);
  void pass_on(std::unique_ptr<Firing> firing, Seat& seat);
  /// Runs `action` if the firing is live, and turns what it throws into a failed firing.
  template <class Action>
  void attempt(Firing& firing, Action action) const;

  const PlanNode* planned_;
  Readiness readiness_;
  KernelCache kernels_;
  Router router_;
  std::vector<Access> accesses_;
  std::vector<Tensor> outputs_;
};

}  // namespace tactor
