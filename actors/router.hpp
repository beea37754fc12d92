#pragma once

#include <span>
#include <vector>

#include "actors/actor.hpp"
#include "core/plan.hpp"

namespace tactor {

/// The routes out of a node or a loop's port, or into a plan, with their actors looked up.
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

}  // namespace tactor
