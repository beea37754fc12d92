#pragma once

#include <tactor/op_context.hpp>
#include <tactor/ops/nn.hpp>

#include <algorithm>
#include <array>
#include <cstdint>

// The geometry that convolution and pooling share.
namespace tactor {

/// Where an image tensor keeps its axes.
struct ImageAxes {
  explicit ImageAxes(const Node& node);

  Shape shape(int64_t batch, int64_t rows, int64_t columns, int64_t channel_count) const;

  bool channels_first;
  int height;
  int width;
  int channels;
};

/// A window that slides along one axis. Sizes may be unknown.
struct Slide {
  /// The input position of the window's first tap at output position `at`; maybe in the padding.
  int64_t start(int64_t at) const { return (at * stride) - before; }
  /// The part of an undilated window that is not padding.
  int64_t first(int64_t at) const { return std::max<int64_t>(start(at), 0); }
  int64_t last(int64_t at) const { return std::min(start(at) + window, input); }

  int64_t input = 1;
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t output = 1;
};

/// Completes `slide`, whose input, window, stride and dilation are set, by the node's padding
/// along `axis`.
Slide with_padding(Slide slide, const Node& node, int axis);

/// Checks that `values` has a positive number for each of the four axes.
Dims per_axis(Dims values, std::string_view name);
Dims per_axis(const Node& node, std::string_view attr);

/// Those of the node's attributes that `op` has too.
Attrs attrs_for(const Node& node, std::string_view op);

std::string to_string(Padding padding);

}  // namespace tactor
