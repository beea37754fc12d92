#pragma once

#include <vector>

#include "runtime/plan/step_graph.hpp"

namespace tactor {

/// The ops that one fused node runs. The graph's feeds and fetches are the node's inputs and
/// outputs.
struct Region {
  struct Input {
    /// Only whether it is live matters.
    bool is_signal = false;
    bool may_be_dead = false;
    /// Its value follows from shapes, so programs are made for it as they are for those.
    bool is_parameter = false;
  };
  struct Variable {
    Tensor handle;
    /// The shape that it was declared with.
    Shape shape;
    bool is_written = false;
  };

  StepGraph graph;
  std::vector<Input> inputs;
  std::vector<bool> output_is_signal;
  /// The node claims these for each firing. Their values follow its other inputs.
  std::vector<Variable> variables;
};

}  // namespace tactor
