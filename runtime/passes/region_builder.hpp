#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/plan/estimates.hpp"
#include "runtime/plan/liveness.hpp"
#include "runtime/plan/region.hpp"
#include "runtime/plan/variable_refs.hpp"

namespace tactor {

struct Analyses {
  const StepGraph& graph;
  Liveness liveness;
  Estimates estimates;
  VariableRefs variables;
};

/// Copies some nodes of a graph into a Region, and makes the node that runs it.
class RegionBuilder {
 public:
  /// The fused node will fire in `frame`.
  RegionBuilder(const Analyses& facts, const std::vector<int>& members, int frame);

  /// The fused node's output for a member's, or for a control edge from it.
  int expose(const Edge& edge, bool is_control);

  StepNode& fused() { return fused_; }
  const Region& region() const { return *region_; }
  StepNode finish() &&;

 private:
  StepGraph& graph() { return region_->graph; }
  bool may_be_dead(const Edge& edge) const;
  int add_node(StepNode node);
  int local_frame(int frame);
  void copy_member(int index);
  void add_control(const Edge& edge, std::vector<Edge>& controls);
  Edge local_input(const Edge& edge);
  Edge feed(const Edge& edge, bool is_signal);
  void use_variable(const StepNode& declaration, bool is_written);

  const Analyses* facts_;
  std::shared_ptr<Region> region_ = std::make_shared<Region>();
  StepNode fused_;
  boost::unordered_flat_map<int, int> local_;
  std::map<int, int> frames_;
  std::map<Edge, int> constants_;
  std::map<std::pair<Edge, bool>, int> feeds_;
  std::map<std::pair<Edge, bool>, int> outputs_;
  std::map<const Object*, size_t> variables_;
  std::vector<Edge> before_updates_;
};

}  // namespace tactor
