#pragma once

#include <tactor/graph.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// Branches and loops. Each function that they take is called once, to build nodes. Of those nodes,
// only the ones that the results need run, so tie an effect to a result with control_dependencies.
namespace tactor {

using Outputs = std::vector<Output>;
using BranchBuilder = std::function<Outputs()>;

/// The results of `if_true` or of `if_false`, by the scalar `predicate`. Only the nodes of the
/// branch that is taken run.
Outputs cond(const Output& predicate, const BranchBuilder& if_true, const BranchBuilder& if_false);
Output cond(const Output& predicate, const std::function<Output()>& if_true,
            const std::function<Output()>& if_false);

/// TensorFlow's `case`: the branch of the first predicate that holds, or `otherwise`.
Outputs case_of(const std::vector<std::pair<Output, BranchBuilder>>& cases,
                const BranchBuilder& otherwise);
/// The branch with this index, or the last one if it is out of range.
Outputs switch_case(const Output& index, const std::vector<BranchBuilder>& branches);

struct LoopOptions {
  /// The most iterations that overlap.
  int64_t parallel_iterations = 10;
  /// For each variable, the shape that it keeps. By default, that of its initial value.
  std::vector<Shape> shape_invariants;
  std::optional<int64_t> maximum_iterations;
  std::string name = "while";
};

/// Replaces the variables, which start as `initial`, by `body` of them while `condition` of them
/// holds. Returns their last values. At least one of `initial` must be a tensor of the graph.
Outputs while_loop(const std::function<Output(const Outputs&)>& condition,
                   const std::function<Outputs(const Outputs&)>& body,
                   const std::vector<Input>& initial, const LoopOptions& options = {});

/// Goes along the first axis of `elements`, replacing the state by `step(state, slices)`. Returns
/// each state after each step, stacked.
Outputs scan(const std::function<Outputs(const Outputs& state, const Outputs& slices)>& step,
             const Outputs& elements, const std::vector<Input>& initial,
             const LoopOptions& options = {.name = "scan"});
Output scan(const std::function<Output(const Output& state, const Output& slice)>& step,
            const Output& elements, const Input& initial,
            const LoopOptions& options = {.name = "scan"});

/// `function` of each slice along the first axis of `elements`, stacked.
Outputs map_fn(const std::function<Outputs(const Outputs& slices)>& function,
               const Outputs& elements, const LoopOptions& options = {.name = "map"});
Output map_fn(const std::function<Output(const Output& slice)>& function, const Output& elements,
              const LoopOptions& options = {.name = "map"});

/// A mutex in a graph. Of all that a session runs through `execute`, one goes at a time. A run that
/// waits holds no thread, and one that fails or is cancelled frees the mutex. It is not reentrant.
class CriticalSection {
 public:
  explicit CriticalSection(Graph graph, std::string_view name = "critical_section");

  /// Builds nodes that run under the mutex. It is released once all the results are computed.
  Outputs execute(const BranchBuilder& build) const;

 private:
  Output mutex_;
};

}  // namespace tactor
