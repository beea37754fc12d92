#pragma once

#include <vector>

#include "runtime/plan/step_graph.hpp"

namespace tactor {

/// Which variable each edge of a graph refers to.
class VariableRefs {
 public:
  explicit VariableRefs(const StepGraph& graph);

  /// The constant that holds its handle, or null.
  const StepNode* known(const Edge& edge) const {
    return origin(edge) >= 0 ? &graph_->nodes[origin(edge)] : nullptr;
  }
  /// Whether all the variables that the node uses are known, and it changes none of them twice.
  bool are_known(const StepNode& node) const;

 private:
  static constexpr int kNone = -1;
  /// A reference, but to no variable that can be told.
  static constexpr int kUnknown = -2;

  int origin(const Edge& edge) const { return origins_[first_[edge.node] + edge.output]; }
  int origin_of_output(int index, int output) const;

  const StepGraph* graph_;
  std::vector<int> first_;
  std::vector<int> origins_;
};

}  // namespace tactor
