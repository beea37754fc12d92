#include "runtime/loop_memory.hpp"

#include <tactor/op_registry.hpp>
#include <tactor/ops.hpp>

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "core/postorder.hpp"

namespace tactor {
namespace {

Output empty_list(Graph graph, DType element) {
  return graph.add("EmptyTensorList", {-1, -1}, {{"element_dtype", element}}).output();
}

/// That a Switch by `predicate` takes this side.
struct Guard {
  friend bool operator==(const Guard& a, const Guard& b) = default;

  Output predicate;
  int side;
};
using Guards = std::vector<Guard>;

/// Finds when the tensors of a loop's body are live. It follows the edges, since the gradient of a
/// branch is not built in one.
class GuardFinder {
 public:
  /// Outermost first.
  Guards of(const Output& value) {
    const auto needs = [&](const Node* node, const auto& add) {
      const Node* start = nodes_.contains(node) ? nullptr : decider(*node);
      if (start == nullptr) return;
      for (const Output& input : start->inputs) add(&input.node());
      std::ranges::for_each(start->control_inputs, add);
    };
    for (const Node* node : postorder(std::vector{&value.node()}, needs, [](const Node*) {})) {
      const Node* start = decider(*node);
      if (!nodes_.contains(node)) nodes_[node] = start != nullptr ? of_inputs(*start) : Guards();
    }
    return of_edge(value);
  }

 private:
  /// The node whose inputs decide whether `node` is live. Null where an iteration starts.
  static const Node* decider(const Node& node) {
    if (const Loop* inner = loop_left_by(node)) return inner->variables()[0].enter;
    const auto role = [](const Node& of) { return of.op->traits.loop_role; };
    const bool starts = role(node) == LoopRole::Enter ||
                        (node.op->traits.merges && role(node.inputs[0].node()) == LoopRole::Enter);
    return starts ? nullptr : &node;
  }

  Guards of_edge(const Output& edge) {
    const Node& node = edge.node();
    Guards guards = nodes_[&node];
    if (node.op->traits.routes && node.inputs[1].node().op_name != "LoopCond")
      unite(guards, {{node.inputs[1], edge.index()}});
    return guards;
  }

  Guards of_inputs(const Node& start) {
    Guards guards;
    for (const Output& input : start.inputs) unite(guards, of_edge(input));
    if (!start.op->traits.merges) {
      for (const Node* control : start.control_inputs) unite(guards, nodes_[control]);
      return guards;
    }
    for (const Output& input : start.inputs) {
      std::erase_if(guards, [own = of_edge(input)](const Guard& guard) {
        return std::ranges::count(own, guard) == 0;
      });
    }
    return guards;
  }

  static void unite(Guards& guards, const Guards& more) {
    for (const Guard& guard : more) {
      if (std::ranges::count(guards, guard) == 0) guards.push_back(guard);
    }
  }

  std::unordered_map<const Node*, Guards> nodes_;
};

/// `value` if the guard holds, and otherwise anything of its type.
Output or_filler(const Output& value, const Guard& guard) {
  Graph graph = value.graph();
  const Output filler = value.dtype() == DType::Variant
                            ? empty_list(graph, DType::Float)
                            : graph.constant(Tensor::zeros(value.dtype(), {}));
  const Output other = add_node("Switch", {filler, guard.predicate}).output(1 - guard.side);
  return guard.side == 1 ? apply_op("Merge", {other, value}) : apply_op("Merge", {value, other});
}

Output push_and_pop(Loop& backward, Loop& forward, const Output& value, const Shape& shape) {
  Output list;
  {
    const BuildScope outside = forward.leave();
    list = forward.accumulate(empty_list(value.graph(), value.dtype()), [&](const Output& before) {
      return apply_op("TensorListPushBack", {before, value});
    });
  }
  Output popped;
  backward.accumulate(list, [&](const Output& before) {
    const Input sizes = shape.has_rank() ? Input(shape.dims()) : Input(-1);
    const Operation pop =
        add_node("TensorListPopBack", {before, sizes}, {{"element_dtype", value.dtype()}});
    popped = pop.output(1);
    return pop.output(0);
  });
  return popped;
}

/// The result is dead in the iterations in which `value` was.
Output recall(Loop& backward, Loop& forward, GuardFinder& finder, const Output& value) {
  const Node& node = value.node();
  const BuildScope inside = backward.enter();
  if (node.op->traits.loop_role == LoopRole::Enter) return backward.capture(node.inputs[0]);
  if (node.op->traits.routes)
    return add_node("Switch", {node.inputs[0], node.inputs[1]}).output(value.index());
  if (value.dtype() == DType::Resource && node.op->traits.identity)
    return backward.capture(node.inputs[value.index()]);

  const Guards guards = finder.of(value);
  Output recalled;
  if (value.info().value) {
    recalled = value.graph().constant(value.info().value);
  } else {
    Output stored = value;
    for (const Guard& guard : guards | std::views::reverse) {
      const BuildScope beside = forward.enter();
      stored = or_filler(stored, guard);
    }
    recalled =
        push_and_pop(backward, forward, stored, guards.empty() ? value.shape() : Shape::unknown());
  }
  for (const Guard& guard : guards)
    recalled = add_node("Switch", {recalled, guard.predicate}).output(guard.side);
  if (guards.empty() || value.dtype() == DType::Variant) return recalled;
  return apply_op("EnsureShape", {recalled}, {{"shape", value.shape()}});
}

}  // namespace

Loop* loop_left_by(const Node& node) {
  if (node.op == nullptr || node.op->traits.loop_role != LoopRole::Exit) return nullptr;
  return loop_of(node.inputs[0].node().scope);
}

Output count_iterations(Loop& loop) {
  Graph graph = loop.variables()[0].result.graph();
  const BuildScope outside = loop.leave();
  return loop.accumulate(graph.constant(Tensor::scalar<int64_t>(0)),
                         [](const Output& count) { return count + 1; });
}

void remember_for(Loop& backward, Loop& forward) {
  backward.reverse(forward, [&, finder = GuardFinder()](const Output& value) mutable {
    return recall(backward, forward, finder, value);
  });
}

}  // namespace tactor
