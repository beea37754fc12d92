#include "models.hpp"

#include <tactor/ops.hpp>

#include <array>
#include <random>

namespace tactor::bench {
namespace {

Graph ending_in(const Output& result) { return identity(result, "y").graph(); }

}  // namespace

Graph chain(int nodes) {
  Graph graph;
  Output value = graph.placeholder<float>({}, "x");
  const Output half = graph.constant(0.5);
  for (int i = 0; i < nodes; ++i) value = i % 2 == 0 ? value * half : value + half;
  return ending_in(value);
}

Graph wide(int nodes) {
  Graph graph;
  const Output x = graph.placeholder<float>({}, "x");
  Outputs terms;
  for (int i = 1; i < nodes; ++i) terms.push_back(x * (i + 0.5));
  return ending_in(add_n(terms));
}

Graph random_dag(int nodes) {
  Graph graph;
  const Output x = graph.placeholder<float>({}, "x");
  Outputs values{x, x * 0.5, x * 0.25};
  std::vector<bool> is_used(nodes);
  std::mt19937 random(1);
  const auto pick = [&] {
    const size_t index = random() % values.size();
    is_used[index] = true;
    return values[index];
  };
  // None of these leaves [0, 1].
  constexpr std::array kOps{"Maximum", "Minimum", "SquaredDifference"};
  while (std::ssize(values) < nodes) {
    const char* op = kOps[random() % kOps.size()];
    values.push_back(apply_op(op, {pick(), pick()}));
  }
  Outputs ends;
  for (int i = 0; i < nodes; ++i) {
    if (!is_used[i]) ends.push_back(values[i]);
  }
  return ending_in(add_n(ends));
}

Graph loop(bool has_branch) {
  Graph graph;
  const Output count = graph.placeholder<int32_t>({}, "x");
  const auto body = [&](const Outputs& now) -> Outputs {
    const auto shrink = [&] { return (now[1] * 0.5) + 1; };
    const auto grow = [&] { return (now[1] * 1.5) + 1; };
    return {now[0] + 1, has_branch ? cond(now[1] > 3, shrink, grow) : shrink()};
  };
  const auto goes_on = [&](const Outputs& now) { return now[0] < count; };
  return ending_in(while_loop(goes_on, body, {graph.constant(0), 0.0})[1]);
}

Graph perceptron() {
  Graph graph;
  Output value = graph.placeholder<float>({-1, kPerceptronWidth}, "x");
  std::mt19937 random(1);
  const auto drawn = [&](const Shape& shape) {
    Tensor tensor(DType::Float, shape);
    for (float& each : tensor.mutable_values<float>())
      each = std::uniform_real_distribution(-0.2F, 0.2F)(random);
    return tensor;
  };
  for (int layer = 0; layer < 3; ++layer) {
    const Output product = matmul(value, drawn({kPerceptronWidth, kPerceptronWidth}));
    value = relu(bias_add(product, drawn({kPerceptronWidth})));
  }
  return ending_in(value);
}

}  // namespace tactor::bench
