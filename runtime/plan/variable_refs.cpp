#include "runtime/plan/variable_refs.hpp"

#include <algorithm>

#include "core/specialization.hpp"

namespace tactor {

VariableRefs::VariableRefs(const StepGraph& graph) : graph_(&graph) {
  for (const StepNode& node : graph.nodes) {
    first_.push_back(static_cast<int>(origins_.size()));
    origins_.resize(origins_.size() + node.types.size(), kNone);
  }
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (int output = 0; output < std::ssize(graph.nodes[index].types); ++output) {
      origins_[first_[index] + output] = origin_of_output(index, output);
    }
  }
}

int VariableRefs::origin_of_output(int index, int output) const {
  const StepNode& node = graph_->nodes[index];
  if (node.kind == StepNode::Kind::Constant) {
    return dynamic_cast<VariableHandle*>(node.values[output].object()) != nullptr ? index : kNone;
  }
  if (node.kind != StepNode::Kind::Op) return kNone;
  const OpTraits& traits = node.traits();
  // What goes round a loop or through a Merge may be any variable.
  if (traits.merges || traits.loop_role == LoopRole::NextIteration ||
      traits.loop_role == LoopRole::Exit) {
    return traits.forwards_refs && output == 0 ? kUnknown : kNone;
  }
  if (traits.identity && (traits.forwards_refs || node.types[output] == DType::Resource))
    return origin(node.inputs[output]);
  if (traits.forwards_refs) return origin(node.inputs[0]);
  if (!node.node->outputs[output].is_ref) return kNone;
  return !node.inputs.empty() && origin(node.inputs[0]) >= 0 ? origin(node.inputs[0]) : kUnknown;
}

bool VariableRefs::are_known(const StepNode& node) const {
  if (node.kind != StepNode::Kind::Op) return true;
  if (node.traits().forwards_refs && (node.traits().merges || node.role() > LoopRole::Enter))
    return false;
  std::vector<const Object*> changed;
  for (int slot = 0; slot < std::ssize(node.inputs); ++slot) {
    if (origin(node.inputs[slot]) == kUnknown) return false;
    const Access access = node.access(slot);
    if (access == Access::None) continue;
    const StepNode* variable = known(node.inputs[slot]);
    if (variable == nullptr) return false;
    if (!is_loan(access)) continue;
    if (std::ranges::count(changed, variable->values[0].object()) > 0) return false;
    changed.push_back(variable->values[0].object());
  }
  return true;
}

}  // namespace tactor
