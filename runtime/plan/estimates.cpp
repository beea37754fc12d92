#include "runtime/plan/estimates.hpp"

#include <algorithm>

#include "core/inference.hpp"
#include "core/specialization.hpp"

namespace tactor {

Estimates::Estimates(const StepGraph& graph, std::span<const Shape> feeds)
    : costs_(graph.nodes.size()), is_derived_(graph.nodes.size()) {
  std::vector<std::vector<TensorInfo>> outputs(graph.nodes.size());
  std::vector<bool> is_used(graph.nodes.size());
  for (const StepNode& node : graph.nodes) {
    for (const Edge& input : node.inputs) is_used[input.node] = true;
  }
  for (const Edge& fetch : graph.fetches) is_used[fetch.node] = true;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const StepNode& node = graph.nodes[index];
    if (node.kind == StepNode::Kind::Feed) {
      outputs[index] = {{.dtype = node.types[0], .shape = feeds[node.feed]}};
      continue;
    }
    if (node.kind == StepNode::Kind::Constant) {
      // A handle stands for its variable, whose shape only the declaration tells.
      for (size_t i = 0; i < node.values.size(); ++i) {
        outputs[index].push_back(node.values[i].object() != nullptr ? node.node->outputs[i]
                                                                    : describe(node.values[i]));
      }
      continue;
    }
    std::vector<TensorInfo> inputs;
    inputs.reserve(node.inputs.size());
    for (const Edge& input : node.inputs) {
      // A loop variable is taken to keep its first shape.
      const Edge known = outputs[input.node].empty() ? std::ranges::min(node.inputs) : input;
      inputs.push_back(outputs[known.node].empty() ? TensorInfo{}
                                                   : outputs[known.node][known.output]);
    }
    try {
      outputs[index] = infer_outputs(*node.node, inputs);
      if (is_used[index] || !node.traits().never_fails)
        costs_[index] = estimate_cost(*node.node, inputs, outputs[index]);
    } catch (const Error&) {
      outputs[index] = typed_outputs(*node.node);
    }
    is_derived_[index] = std::ranges::all_of(outputs[index], [](const TensorInfo& output) {
      return output.value && kIndices.contains(output.dtype);
    });
  }
}

}  // namespace tactor
