#pragma once

#include <span>
#include <vector>

#include "runtime/plan/step_graph.hpp"

namespace tactor {

/// What each node of a graph is likely to give and to cost, with feeds of these shapes. Only
/// choices of speed may rest on it: the plan also serves other shapes.
class Estimates {
 public:
  Estimates(const StepGraph& graph, std::span<const Shape> feeds);

  /// Nanoseconds on one core.
  double cost(int node) const { return costs_[node]; }
  /// Whether the edge's value follows from shapes and constants.
  bool is_derived_from_shapes(const Edge& edge) const { return is_derived_[edge.node]; }

 private:
  std::vector<double> costs_;
  std::vector<bool> is_derived_;
};

}  // namespace tactor
