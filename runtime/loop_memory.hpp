#pragma once

#include "core/control_scope.hpp"

// What a backward loop needs of the forward one. This adds variables to the forward loop, which
// only steps that need the gradient run.
namespace tactor {

/// The loop built here whose result the node is, if it is one.
Loop* loop_left_by(const Node& node);

/// How many times the loop's body ran.
Output count_iterations(Loop& loop);

/// Lets the nodes of `backward` take tensors of `forward`. Each is pushed onto a list in every
/// forward iteration, and popped in the backward one.
void remember_for(Loop& backward, Loop& forward);

}  // namespace tactor
