#pragma once

#include <tactor/node.hpp>

#include <vector>

namespace tactor {

/// One edge of a plan, as its source sees it.
struct Route {
  /// The `output` and `slot` of an edge that carries no tensor.
  static constexpr int kControl = -1;
  /// The `target` of an edge that ends in the run's result number `slot`.
  static constexpr int kFetch = -1;

  int output = kControl;
  int target = kFetch;
  int slot = kControl;
  /// No later route reads this output, so its tensor can be moved.
  bool is_last_use = false;
};

struct PlanNode {
  const Node* node = nullptr;
  /// One for each input: a constant that needs no token, or an empty Tensor.
  std::vector<Tensor> presets;
  /// The tokens that it gets for each tag.
  int data_tokens = 0;
  int control_tokens = 0;
  /// Fetches first.
  std::vector<Route> routes;
};

/// What one set of feeds, fetches and targets needs, wired up for actors.
struct Plan {
  std::vector<Output> feeds;
  std::vector<Output> fetches;
  std::vector<PlanNode> nodes;
  /// What starts a run: the feeds, as `output`, and a control token for each node without inputs.
  std::vector<Route> entry_routes;
};

}  // namespace tactor
