#pragma once

#include <tactor/op_registry.hpp>

#include <span>

// What happens to a node, built or imported, before it joins a graph.
namespace tactor {

struct InputType {
  /// Invalid if it comes from a node that cannot run.
  DType dtype = DType::Invalid;
  DType held_dtype = DType::Invalid;
  /// A plain number or list, which takes whatever type the op needs.
  bool adapts = false;
};

/// Completes the node's attributes from its inputs and the defaults, checks them against its op,
/// and sets the types of its inputs and outputs.
void infer_types(Node& node, std::span<const InputType> inputs);

/// Whether edges from this node lead back to the start of a loop.
inline bool is_back_edge(const Node& source) {
  return source.op != nullptr && source.op->traits.loop_role == LoopRole::NextIteration;
}

/// What the node's shape rule makes of these inputs, with the small integer outputs computed that
/// constants decide. Throws what the rule throws.
std::vector<TensorInfo> infer_outputs(const Node& node, std::vector<TensorInfo> inputs);

/// About the nanoseconds that the node takes on one core. What is unknown counts as small.
double estimate_cost(const Node& node, std::span<const TensorInfo> inputs,
                     std::span<TensorInfo> outputs);

/// The outputs of a node of which only the types are known.
std::vector<TensorInfo> typed_outputs(const Node& node);

/// Sets the node's outputs to infer_outputs of its inputs. If that throws, they stay unknown.
void infer_shapes(Node& node);

}  // namespace tactor
