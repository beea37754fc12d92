#pragma once

#include <tactor/graph.hpp>

#include <array>
#include <cstdint>

// Layers and losses of neural networks. Images are [batch, height, width, channels].
namespace tactor {

inline Output sigmoid(const Input& x) { return apply_op("Sigmoid", {x}); }
inline Output relu(const Input& x) { return apply_op("Relu", {x}); }
inline Output relu6(const Input& x) { return apply_op("Relu6", {x}); }
inline Output leaky_relu(const Input& x, float alpha = 0.2F) {
  return apply_op("LeakyRelu", {x}, {{"alpha", alpha}});
}
inline Output elu(const Input& x) { return apply_op("Elu", {x}); }
inline Output selu(const Input& x) { return apply_op("Selu", {x}); }
inline Output softplus(const Input& x) { return apply_op("Softplus", {x}); }
inline Output softsign(const Input& x) { return apply_op("Softsign", {x}); }
Output gelu(const Output& x);
Output silu(const Output& x);

/// Along the last axis.
inline Output softmax(const Input& logits) { return apply_op("Softmax", {logits}); }
inline Output log_softmax(const Input& logits) { return apply_op("LogSoftmax", {logits}); }

inline Output bias_add(const Input& x, const Input& bias) { return apply_op("BiasAdd", {x, bias}); }
inline Output l2_loss(const Input& x) { return apply_op("L2Loss", {x}); }

/// The loss of each row of [batch, classes] logits, against a row of probabilities.
inline Output softmax_cross_entropy(const Input& logits, const Input& labels) {
  return apply_op("SoftmaxCrossEntropyWithLogits", {logits, labels});
}
/// The same, against one class index a row.
inline Output sparse_softmax_cross_entropy(const Input& logits, const Input& labels) {
  return apply_op("SparseSoftmaxCrossEntropyWithLogits", {logits, labels});
}
/// The loss of each logit, against a probability.
Output sigmoid_cross_entropy(const Output& logits, const Input& labels);

enum class Padding : uint8_t { Same, Valid };

struct ConvOptions {
  std::array<int64_t, 2> strides{1, 1};
  Padding padding = Padding::Same;
  std::array<int64_t, 2> dilations{1, 1};
};
/// `filter` is [height, width, input channels, output channels].
Output conv2d(const Input& images, const Input& filter, const ConvOptions& options = {});

struct PoolOptions {
  std::array<int64_t, 2> window{2, 2};
  std::array<int64_t, 2> strides = window;
  Padding padding = Padding::Valid;
};
Output max_pool(const Input& images, const PoolOptions& options = {});
Output avg_pool(const Input& images, const PoolOptions& options = {});

struct BatchNorm {
  Output y;
  Output mean;
  /// With Bessel's correction, as moving averages want it.
  Output variance;
};
/// Normalises each channel by the statistics of this batch, for training.
BatchNorm batch_norm(const Output& images, const Input& scale, const Input& offset,
                     float epsilon = 1e-3F);
/// Normalises each channel by the given statistics, for inference.
Output batch_norm(const Output& images, const Input& scale, const Input& offset, const Input& mean,
                  const Input& variance, float epsilon = 1e-3F);

}  // namespace tactor
