#pragma once

#include "core/plan.hpp"
#include "runtime/plan/step_graph.hpp"

namespace tactor {

/// Turns edges into routes. Bare constants go into their consumers, and need no actor or token.
Plan wire_up(const StepGraph& graph, std::vector<Output> fetches);

}  // namespace tactor
