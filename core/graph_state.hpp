#pragma once

#include <tactor/graph.hpp>

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace tactor {

/// One side of a `cond`, while it is built and afterwards.
struct Branch {
  /// Whether `node` was built in this branch, or in one inside it.
  bool contains(const Node& node) const;
  /// `value` as nodes of this branch see it: through a Switch if it comes from outside.
  Output capture(const Output& value);

  /// Where the `cond` itself stands.
  BuildContext outer;
  Output predicate;
  /// The output of each Switch that this branch takes: 1 if it is the true one.
  int side = 0;
  /// Live when the branch is taken. Nodes that no Switch feeds wait for it.
  const Node* pivot = nullptr;
  std::map<std::pair<int, int>, Output> captured;
};

/// What the copies of a Graph share.
struct GraphState : std::enable_shared_from_this<GraphState> {
  Graph handle() { return Graph(shared_from_this()); }

  const Node* find(std::string_view name) const;
  const Node& insert(std::unique_ptr<Node> node);
  /// The current prefix and `name`, with a number after it if that is taken.
  std::string unique_name(std::string_view name);

  std::shared_ptr<const OpRegistry> ops;

  /// Guards the next three, which sessions read while the graph grows.
  mutable std::mutex mutex;
  std::vector<std::unique_ptr<Node>> nodes;
  std::unordered_map<std::string_view, const Node*> by_name;
  std::vector<Variable> variables;

  /// Only the thread that builds touches the rest.
  BuildContext context;
  std::unordered_map<std::string, int> name_uses;
  std::deque<Branch> branches;
  std::optional<int64_t> seed;
  /// For the next random op that has no seed of its own.
  int64_t next_op_seed = 0;
  std::string library;
};

/// "node:1" or "node" taken apart.
struct TensorName {
  explicit TensorName(std::string_view name);
  std::string_view node;
  int index = 0;
};

}  // namespace tactor
