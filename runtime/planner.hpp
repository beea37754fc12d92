#pragma once

#include <tactor/kernel.hpp>

#include <vector>

#include "core/plan.hpp"

namespace tactor {

/// A StepSpec with its names looked up.
struct StepEnds {
  friend bool operator==(const StepEnds& a, const StepEnds& b) = default;

  std::vector<Output> feeds;
  std::vector<Output> fetches;
  std::vector<Operation> targets;
};

/// Prunes the graph to what the step needs, and wires it up. With `optimize`, constants are put
/// into their consumers; `scope` gives the handles among them. Throws if a feed is missing or a
/// node cannot run.
Plan make_plan(const StepEnds& ends, bool optimize, StateScope& scope);

}  // namespace tactor
