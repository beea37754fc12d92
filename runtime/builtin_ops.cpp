#include <tactor/graph.hpp>
#include <tactor/op_registry.hpp>

#include "kernels/families.hpp"

namespace tactor {

std::shared_ptr<const OpRegistry> builtin_ops() {
  static const std::shared_ptr<const OpRegistry> kOps = [] {
    auto ops = std::make_shared<OpRegistry>();
    register_builtin_ops(*ops);
    return ops;
  }();
  return kOps;
}

Graph::Graph() : Graph(builtin_ops()) {}

}  // namespace tactor
