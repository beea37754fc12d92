#pragma once

#include <tactor/op_registry.hpp>

#include <vector>

namespace tactor {

/// The shape rule of an op whose inputs all broadcast together.
void broadcast_shape(OpContext& c);

/// A kernel that applies `function` to the node's inputs, broadcast to its output. `shapes`, if
/// given, are what the inputs are read as.
Kernel broadcasting_kernel(const OpContext& c, ElementFunction function,
                           std::vector<Shape> shapes = {});

/// The gradient for input `input` of a binary op that broadcasts, from one shaped like the output.
Output unbroadcast_operand(const GradientContext& g, int input, const Output& gradient);

}  // namespace tactor
