#pragma once

#include <tactor/graph.hpp>

#include <vector>

// Optimisers, with the arithmetic, defaults and slot names of TensorFlow 1's. A learning rate may
// be a number or a scalar tensor. Their state is in new variables, so take Graph::initializer
// after calling them.
namespace tactor {

struct VariableGradient {
  Output gradient;
  Variable variable;
};

/// The gradient of `loss` for each of `variables` that it depends on; by default, for each
/// trainable variable of the graph. Updates by them wait for `loss`, so that a step that fetches
/// it sees the loss from before the update.
std::vector<VariableGradient> compute_gradients(const Output& loss,
                                                std::vector<Variable> variables = {});

struct GradientDescent {
  Input learning_rate = 0.01;

  Operation apply(const std::vector<VariableGradient>& gradients) const;
  Operation minimize(const Output& loss, std::vector<Variable> variables = {}) const {
    return apply(compute_gradients(loss, std::move(variables)));
  }
};

struct Momentum {
  Input learning_rate = 0.01;
  Input momentum = 0.9;
  bool use_nesterov = false;

  Operation apply(const std::vector<VariableGradient>& gradients) const;
  Operation minimize(const Output& loss, std::vector<Variable> variables = {}) const {
    return apply(compute_gradients(loss, std::move(variables)));
  }
};

struct Adagrad {
  Input learning_rate = 0.01;
  double initial_accumulator_value = 0.1;

  Operation apply(const std::vector<VariableGradient>& gradients) const;
  Operation minimize(const Output& loss, std::vector<Variable> variables = {}) const {
    return apply(compute_gradients(loss, std::move(variables)));
  }
};

struct RMSProp {
  Input learning_rate = 0.001;
  double decay = 0.9;
  double momentum = 0;
  double epsilon = 1e-10;
  bool centered = false;

  Operation apply(const std::vector<VariableGradient>& gradients) const;
  Operation minimize(const Output& loss, std::vector<Variable> variables = {}) const {
    return apply(compute_gradients(loss, std::move(variables)));
  }
};

struct Adam {
  Input learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;

  Operation apply(const std::vector<VariableGradient>& gradients) const;
  Operation minimize(const Output& loss, std::vector<Variable> variables = {}) const {
    return apply(compute_gradients(loss, std::move(variables)));
  }
};

}  // namespace tactor
