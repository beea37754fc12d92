#pragma once

#include <memory>

#include "core/plan.hpp"
#include "runtime/plan/region.hpp"

namespace tactor::fused {

/// Runs `region` as a program made for the shapes that it is given. For one actor.
Procedure make_procedure(std::shared_ptr<const Region> region);

}  // namespace tactor::fused
