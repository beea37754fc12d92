#pragma once

// Builder functions for the common ops. Graph::add reaches every op by its name.
#include <tactor/ops/array.hpp>
#include <tactor/ops/control.hpp>
#include <tactor/ops/control_flow.hpp>
#include <tactor/ops/math.hpp>
#include <tactor/ops/nn.hpp>
#include <tactor/ops/random.hpp>
#include <tactor/ops/reduce.hpp>
#include <tactor/ops/state.hpp>
