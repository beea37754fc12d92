#pragma once

#include <tactor/inspect.hpp>

namespace tactor::cli {

/// Prints the plan's totals, and as many of its parts as fit a few screens.
void print_plan(const PlanOutline& plan);

}  // namespace tactor::cli
