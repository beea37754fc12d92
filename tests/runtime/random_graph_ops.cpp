#include "tests/runtime/random_graph.hpp"

// Operands are drawn in statements of their own, so that a seed means the same to every compiler.
namespace tactor::test {

Tensor RandomGraph::whole_numbers(const Shape& shape) {
  return random_tensor(random_, DType::Int32, shape, -3, 3).cast(DType::Float);
}

/// Mostly a recent one, so that chains form.
RandomGraph::Value RandomGraph::pick() {
  const size_t count = scope_.values.size();
  return scope_.values[count - 1 - below(below(3) == 0 ? count : 2)];
}

Output RandomGraph::full(const Value& value) {
  const Output wide = value.is_full ? value.tensor : broadcast_to(value.tensor, shape_of(x_));
  return wide.shape() == x_.shape() ? wide
                                    : apply_op("EnsureShape", {wide}, {{"shape", x_.shape()}});
}

Output RandomGraph::quantised(const Value& value) {
  const Output x = stop_gradient(full(value));
  return round(where(is_finite(x), minimum(maximum(x * 2, -4), 4), 1));
}

Output RandomGraph::predicate() {
  switch (below(5)) {
    case 0:
      return flag_;
    case 1:
      return graph_.constant(below(2) == 0);
    case 2:
      return equal(scope_.counter % 2, 0);
    case 3:
      return num_elements(x_) > 1024;
    default:
      return reduce_sum(quantised(pick())) > 0;
  }
}

RandomGraph::Value RandomGraph::elementwise() {
  const Value a = pick();
  const Value b = pick();
  const bool is_full = a.is_full || b.is_full;
  switch (below(8)) {
    case 0:
    case 1:
      return {apply_op(one_of({"Neg", "Abs", "Tanh", "Sigmoid", "Relu", "Relu6", "Square", "Floor",
                               "LeakyRelu", "Identity", "Snapshot", "Sqrt", "ZerosLike"}),
                       {a.tensor}),
              a.is_full};
    case 2:
      return {where(a.tensor > b.tensor, a.tensor, b.tensor * 0.5), is_full};
    case 3:
      return {(a.tensor - b.tensor) * tanh(a.tensor - b.tensor), is_full};
    case 4: {
      // More values are alive at once than a chain has tiles.
      std::vector<Output> terms{a.tensor};
      for (int i = 0; i < 8; ++i) terms.push_back((terms.back() * 0.5) + b.tensor);
      Output sum = terms.back();
      for (const Output& term : terms) sum = term - sum;
      return {sum, is_full};
    }
    default:
      return {apply_op(one_of({"AddV2", "Sub", "Mul", "Maximum", "Minimum", "DivNoNan"}),
                       {a.tensor, b.tensor}),
              is_full};
  }
}

RandomGraph::Value RandomGraph::constant() {
  if (below(4) == 0) return {frozen_ * 0.5};
  const Output value =
      graph_.constant(whole_numbers(one_of<Shape>({{}, {1, 1}, {columns_}, {1, columns_}})));
  return {below(2) == 0 ? value : (value + 1) * 0.25};
}

RandomGraph::Value RandomGraph::product() {
  const Output a = quantised(pick());
  Output y;
  switch (below(5)) {
    case 0: {
      const int64_t side = one_of({1, 3});
      const Output images = reshape(a, {1, -1, 1, columns_});
      y = reshape(conv2d(images, whole_numbers({side, side, columns_, columns_})), {-1, columns_});
      break;
    }
    case 1:
      y = matmul(a, matmul(a, quantised(pick()), {.transpose_a = true}) % 3);
      break;
    case 2:
      y = matmul(slice(a, {0, 0}, {-1, 0}), whole_numbers({0, columns_}));
      break;
    default: {
      const Tensor weights = whole_numbers({columns_, columns_});
      y = matmul(a, weights, {.transpose_b = below(2) == 0});
    }
  }
  if (below(4) == 0) scope_.values.push_back({y, true});
  if (below(3) > 0) y = bias_add(y, whole_numbers({columns_}));
  if (below(3) > 0) y = apply_op(one_of({"Relu", "Tanh", "Neg"}), {y});
  return {below(2) == 0 ? y + pick().tensor : y, true};
}

RandomGraph::Value RandomGraph::rearranged() {
  const Output a = full(pick());
  switch (below(11)) {
    case 0:
      return {reshape(reshape(a, {-1}) * 2, {-1, columns_}), true};
    case 1:
      return {concat({strided_slice(a, {{1, {}}}) + 1, strided_slice(a, {{0, 1}})}, 0), true};
    case 2:
      return {strided_slice(pad(a, Tensor::of<int32_t>({2, 2}, {1, 0, 0, 0})) - 1, {-1})};
    case 3: {
      const std::vector<Output> halves = split(concat({a, -a}, 0) + 1, 2);
      return {halves[below(2)], true};
    }
    case 4:
      return {transpose(relu(transpose(a))), true};
    case 5:
      return {reduce_sum(quantised({a, true}), one_of({0, 1}), true) * 0.125};
    case 6: {
      const Output chosen = gather_nd(quantised({a, true}), where(a > 0));
      return {(reduce_sum(chosen * 2) - cast<float>(num_elements(chosen))) % 5};
    }
    case 7:
      return {stop_gradient(hooks_.hook(a, [](KernelCall&) {})), true};
    // By the data, these two pass their input on in some calls and compute in others.
    case 8:
      return {reduce_sum(quantised({a, true}), range(0, scope_.counter % 2), true) * 0.125};
    case 9: {
      const Output copies = tile(a + 1, stack({1 + (scope_.counter % 2), 1}));
      return {slice(reverse(copies, {0}), {0, 0}, shape_of(a)), true};
    }
    default:
      return {cast<float>(expand_dims(ids_, 1)) * 0.125};
  }
}

RandomGraph::Value RandomGraph::in_other_type() {
  const Value a = pick();
  switch (below(4)) {
    case 0: {
      const Output n = cast(quantised(a), one_of({DType::Int32, DType::Int64, DType::Int8}));
      return {cast<float>(((n * 3) + 1) % 5 / 2), true};
    }
    case 1: {
      const Output words = where(a.tensor > 0, "a word too long to be stored inline", "no");
      if (scope_.depth == 0) step_.fetches.emplace_back(words);
      return {cast<float>(equal(identity(reshape(words, shape_of(a.tensor))), "no")), a.is_full};
    }
    default: {
      const Output other = cast(a.tensor, one_of({DType::Half, DType::BFloat16, DType::Double}));
      return {cast<float>(tanh((other * other) - other)), a.is_full};
    }
  }
}

}  // namespace tactor::test
