#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "actors/variable_actor.hpp"

namespace tactor {

/// The state that all plans of a session share.
class SessionScope final : public StateScope {
 public:
  SessionScope(Scheduler& scheduler) : scheduler_(&scheduler) {}

  Tensor variable(const std::string& container, const std::string& name, DType dtype) override;
  RandomStream& random_stream(const Node& node) override;

 private:
  struct Entry {
    ActorHandle<VariableActor> actor;
    Tensor handle;
  };

  Scheduler* scheduler_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Entry> variables_;
  std::unordered_map<const Node*, RandomStream> random_streams_;
};

}  // namespace tactor
