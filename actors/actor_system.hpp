#pragma once

#include <caf/fwd.hpp>

#include <memory>

namespace tactor {

/// A CAF actor system that starts no threads, reads no configuration, and leaves a host's own CAF
/// alone. Tactor's actors run on a Scheduler, whose seats are CAF execution units.
class ActorSystem {
 public:
  ActorSystem();
  ActorSystem(const ActorSystem&) = delete;
  ActorSystem& operator=(const ActorSystem&) = delete;
  ~ActorSystem();

  caf::actor_system& get() const { return *system_; }

 private:
  std::unique_ptr<caf::actor_system_config> config_;
  std::unique_ptr<caf::actor_system> system_;
};

}  // namespace tactor
