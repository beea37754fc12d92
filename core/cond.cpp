#include <tactor/graph.hpp>

#include "core/check.hpp"
#include "core/graph_state.hpp"

namespace tactor {
namespace {

std::vector<Output> build_branch(const Output& predicate, int side, const BranchBuilder& build) {
  GraphState& state = *predicate.node().graph;
  Branch& branch = state.branches.emplace_back(
      Branch{.outer = state.context, .predicate = predicate, .side = side});
  BuildContext inside = state.context;
  inside.branch = &branch;
  const BuildScope scope(state.shared_from_this(), std::move(inside));
  branch.pivot = &apply_op("Identity", {predicate}, {}, side == 1 ? "then" : "else").node();
  std::vector<Output> results = build();
  for (Output& result : results) {
    require(result.node().graph == &state, "'{}' belongs to another graph", result.name());
    result = branch.capture(result);
  }
  return results;
}

}  // namespace

bool Branch::contains(const Node& node) const {
  for (const Branch* around = node.branch; around != nullptr; around = around->outer.branch) {
    if (around == this) return true;
  }
  return false;
}

Output Branch::capture(const Output& value) {
  if (contains(value.node())) return value;
  Output& inside = captured[{value.node().id, value.index()}];
  if (!inside) {
    GraphState& state = *value.node().graph;
    const BuildScope scope(state.shared_from_this(), outer);
    inside =
        add_node(value.info().is_ref ? "RefSwitch" : "Switch", {value, predicate}).output(side);
    state.nodes.back()->branch = this;
  }
  return inside;
}

std::vector<Output> cond(const Output& predicate, const BranchBuilder& if_true,
                         const BranchBuilder& if_false) {
  Graph graph = predicate.graph();
  const BuildScope scope = graph.name_scope("cond");
  // Each Switch would read a reference anew, perhaps after a branch has changed it.
  const Output choice = predicate.info().is_ref ? apply_op("Snapshot", {predicate}) : predicate;
  const std::vector<Output> when_true = build_branch(choice, 1, if_true);
  const std::vector<Output> when_false = build_branch(choice, 0, if_false);
  require(when_true.size() == when_false.size(), "the branches of a cond give {} and {} results",
          when_true.size(), when_false.size());
  std::vector<Output> results;
  results.reserve(when_true.size());
  for (size_t i = 0; i < when_true.size(); ++i) {
    results.push_back(apply_op("Merge", {when_false[i], when_true[i]}));
  }
  return results;
}

Output cond(const Output& predicate, const std::function<Output()>& if_true,
            const std::function<Output()>& if_false) {
  const auto as_list = [](const std::function<Output()>& build) {
    return BranchBuilder([&build] { return std::vector<Output>{build()}; });
  };
  return cond(predicate, as_list(if_true), as_list(if_false))[0];
}

}  // namespace tactor
