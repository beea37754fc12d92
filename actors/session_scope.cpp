#include "actors/session_scope.hpp"

#include <random>

#include "core/check.hpp"

namespace tactor {

Tensor SessionScope::variable(const std::string& container, const std::string& name, DType dtype) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = variables_[{container, name}];
  if (!entry.handle) {
    entry.actor = spawn<VariableActor>(*scheduler_, name, dtype);
    entry.handle = Tensor::scalar<Resource*>(entry.actor.get());
  }
  require(entry.actor->dtype() == dtype, "variable '{}' holds {}, not {}", name,
          entry.actor->dtype(), dtype);
  return entry.handle;
}

RandomStream& SessionScope::random_stream(const Node& node) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = random_streams_.try_emplace(&node);
  if (is_new) {
    std::random_device entropy;
    entry->second.fallback_seed = std::uniform_int_distribution<uint64_t>()(entropy);
  }
  return entry->second;
}

}  // namespace tactor
