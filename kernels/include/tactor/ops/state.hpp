#pragma once

#include <tactor/graph.hpp>

// Ops that change a variable of either kind. To see the result, read the variable under
// control_dependencies on the op, or fetch it in the same step.
namespace tactor {

Operation assign(const Variable& variable, const Input& value);
Operation assign_add(const Variable& variable, const Input& delta);
Operation assign_sub(const Variable& variable, const Input& delta);

/// These change the rows `indices`. An index out of range fails the op and changes nothing.
Operation scatter_update(const Variable& variable, const Input& indices, const Input& updates);
Operation scatter_add(const Variable& variable, const Input& indices, const Input& updates);
Operation scatter_sub(const Variable& variable, const Input& indices, const Input& updates);

Output is_initialized(const Variable& variable);

/// The variable's value, or its initial value while it is uninitialised. Use it to initialise one
/// variable from another.
Output initialized_value(const Variable& variable);

}  // namespace tactor
