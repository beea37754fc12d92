#pragma once

#include <tactor/graph.hpp>

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace tactor {

class Loop;

/// A branch of a `cond` or the inside of a loop, while it is built and afterwards, when gradients
/// need its structure.
class ControlScope {
 public:
  ControlScope(const ControlScope&) = delete;
  ControlScope& operator=(const ControlScope&) = delete;
  virtual ~ControlScope() = default;

  /// Where the `cond` or loop itself stands.
  const BuildContext& outer() const { return outer_; }
  /// Builds in this scope, or where it stands, until the result is destroyed.
  BuildScope enter();
  BuildScope leave() const;

  /// Whether `node` was built in this scope, or in one inside it.
  bool contains(const Node& node) const;
  /// `value` as the nodes of this scope see it.
  Output capture(const Output& value);
  /// Live whenever this scope runs. A node that nothing else ties to the scope waits for it.
  const Node* pivot() const { return pivot_; }

 protected:
  /// Stands at the graph's current context.
  explicit ControlScope(GraphState& graph);

  virtual Output bring_in(const Output& value) = 0;
  /// Counts the node that was just built, in the outer context, as this scope's.
  Node& adopt_last_node();

  GraphState* graph_;
  const Node* pivot_ = nullptr;

 private:
  BuildContext outer_;
  std::map<std::pair<int, int>, Output> captured_;
};

/// The innermost loop around a scope, which may be that scope. Null if there is none.
Loop* loop_of(ControlScope* scope);

class Branch final : public ControlScope {
 public:
  /// `side` is the output of each Switch that this branch takes: 1 if it is the true one.
  static Branch& open(const Output& predicate, int side);

  const Output& predicate() const { return predicate_; }
  int side() const { return side_; }

 private:
  Branch(const Output& predicate, int side);
  Output bring_in(const Output& value) override;

  Output predicate_;
  int side_;
};

/// A frame of Enter, Merge, Switch, NextIteration and Exit nodes. Variables can be added at any
/// time, which changes none of the nodes that a session may already run.
class Loop final : public ControlScope {
 public:
  struct Variable {
    const Node* enter = nullptr;
    Node* merge = nullptr;
    /// Its value in the body, in the next iteration, and after the loop.
    Output current;
    Output next;
    Output result;
  };
  using Condition = std::function<Output(const std::vector<Output>&)>;

  /// Starts a loop with these variables, which keep to `shapes`, and builds its condition.
  static Loop& open(const std::vector<Output>& initial, const std::vector<Shape>& shapes,
                    const Condition& condition, int64_t parallel_iterations);

  /// Returns the new variable's index.
  int add_variable(const Output& initial, const Shape& shape);
  void set_next(int variable, const Output& value);
  /// A new variable that starts as `initial` and becomes `step(current)`. Returns its result.
  Output accumulate(const Output& initial, const std::function<Output(const Output&)>& step);

  const std::vector<Variable>& variables() const { return variables_; }
  /// The Enter nodes of the values that are the same in every iteration.
  const std::vector<const Node*>& invariants() const { return invariants_; }
  int64_t parallel_iterations() const { return parallel_iterations_; }

  /// Makes this the gradient of `forward`, whose tensors it then sees through `recall`.
  void reverse(const Loop& forward, std::function<Output(const Output&)> recall);

 private:
  Loop(GraphState& graph, int64_t parallel_iterations);
  Output bring_in(const Output& value) override;
  const Node& add_enter(const Output& value, bool is_constant);
  void start_variable(const Output& initial, const Shape& shape);
  void split_variable(Variable& variable);

  std::string frame_name_;
  int64_t parallel_iterations_;
  Output predicate_;
  std::vector<Variable> variables_;
  std::vector<const Node*> invariants_;
  const Loop* forward_ = nullptr;
  std::function<Output(const Output&)> recall_;
};

}  // namespace tactor
