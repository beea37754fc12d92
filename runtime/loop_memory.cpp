#include "runtime/loop_memory.hpp"

#include <tactor/op_registry.hpp>
#include <tactor/ops.hpp>

namespace tactor {
namespace {

Output empty_list(Graph graph, DType element) {
  return graph.add("EmptyTensorList", {-1, -1}, {{"element_dtype", element}}).output();
}

/// The branches around a node, up to its loop, innermost first.
std::vector<Branch*> branches_around(const Node& node) {
  std::vector<Branch*> branches;
  for (auto* branch = dynamic_cast<Branch*>(node.scope); branch != nullptr;
       branch = dynamic_cast<Branch*>(branch->outer().scope)) {
    branches.push_back(branch);
  }
  return branches;
}

/// `value` if its branch is taken, and otherwise anything of its type.
Output or_filler(const Output& value, const Branch& branch) {
  Graph graph = value.graph();
  const BuildScope outside = branch.leave();
  const Output filler = value.dtype() == DType::Variant
                            ? empty_list(graph, DType::Float)
                            : graph.constant(Tensor::zeros(value.dtype(), {}));
  return apply_op(
      "Merge", {value, add_node("Switch", {filler, branch.predicate()}).output(1 - branch.side())});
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
Output recall(Loop& backward, Loop& forward, const Output& value) {
  const Node& node = value.node();
  const BuildScope inside = backward.enter();
  if (node.op->traits.loop_role == LoopRole::Enter) return backward.capture(node.inputs[0]);
  if (node.op->traits.routes)
    return add_node("Switch", {node.inputs[0], node.inputs[1]}).output(value.index());
  if (value.dtype() == DType::Resource && node.op->traits.identity)
    return backward.capture(node.inputs[value.index()]);

  const std::vector<Branch*> branches = branches_around(node);
  Output recalled;
  if (value.info().value) {
    recalled = value.graph().constant(value.info().value);
  } else {
    Output stored = value;
    for (const Branch* branch : branches) stored = or_filler(stored, *branch);
    recalled = push_and_pop(backward, forward, stored,
                            branches.empty() ? value.shape() : Shape::unknown());
  }
  if (branches.empty()) return recalled;
  for (auto branch = branches.rbegin(); branch != branches.rend(); ++branch) {
    recalled = add_node("Switch", {recalled, (*branch)->predicate()}).output((*branch)->side());
  }
  if (value.dtype() == DType::Variant) return recalled;
  return apply_op("EnsureShape", {recalled}, {{"shape", value.shape()}});
}

}  // namespace

Output count_iterations(Loop& loop) {
  Graph graph = loop.variables()[0].result.graph();
  const BuildScope outside = loop.leave();
  return loop.accumulate(graph.constant(Tensor::scalar<int64_t>(0)),
                         [](const Output& count) { return count + 1; });
}

void remember_for(Loop& backward, Loop& forward) {
  backward.reverse(forward, [&](const Output& value) { return recall(backward, forward, value); });
}

}  // namespace tactor
