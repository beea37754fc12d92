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

/// Runs the shape rule, and computes small integer outputs that constants decide. If the rule
/// throws, the outputs' shapes stay unknown.
void infer_shapes(Node& node);

}  // namespace tactor
