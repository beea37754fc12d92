#include <tactor/graph_def.hpp>

#include "core/lower_body.hpp"

namespace tactor {

void FunctionLibrary::merge(const FunctionLibrary& other) {
  for (const auto& [name, function] : other.functions) functions[name] = function;
  for (const auto& [name, gradient] : other.gradients) gradients[name] = gradient;
  for (const auto& pair : other.registered_gradients) registered_gradients.erase(pair.first);
  registered_gradients.insert(other.registered_gradients.begin(), other.registered_gradients.end());
}

bool FunctionLibrary::is_call(std::string_view op) const {
  return lowering::is_functional(op) || functions.contains(op);
}

}  // namespace tactor
