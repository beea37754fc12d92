#pragma once

#include "core/control_scope.hpp"

// What a backward loop needs of the forward one. Both add variables to the forward loop, which only
// steps that need the gradient run.
namespace tactor {

/// How many times the loop's body ran.
Output count_iterations(Loop& loop);

/// Lets the nodes of `backward` take tensors of `forward`. Each is pushed onto a list in every
/// forward iteration, and popped in the backward one.
void remember_for(Loop& backward, Loop& forward);

}  // namespace tactor
