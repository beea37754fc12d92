#pragma once

#include <tactor/graph.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

// Reductions, scans and selections along axes.
namespace tactor {

/// The axes to reduce: one, a list, or a tensor. The default, `{}`, is all of them.
class Axes {
 public:
  Axes() = default;
  Axes(std::initializer_list<int64_t> axes) : axes_(Input(axes)) {}
  template <std::convertible_to<Input> T>
  Axes(const T& axes) : axes_(Input(axes)) {}

  const std::optional<Input>& input() const { return axes_; }

 private:
  std::optional<Input> axes_;
};

Output reduce(std::string_view op, const Input& x, const Axes& axes, bool keep_dims);

inline Output reduce_sum(const Input& x, const Axes& axes = {}, bool keep_dims = false) {
  return reduce("Sum", x, axes, keep_dims);
}
inline Output reduce_mean(const Input& x, const Axes& axes = {}, bool keep_dims = false) {
  return reduce("Mean", x, axes, keep_dims);
}
inline Output reduce_prod(const Input& x, const Axes& axes = {}, bool keep_dims = false) {
  return reduce("Prod", x, axes, keep_dims);
}
inline Output reduce_max(const Input& x, const Axes& axes = {}, bool keep_dims = false) {
  return reduce("Max", x, axes, keep_dims);
}
inline Output reduce_min(const Input& x, const Axes& axes = {}, bool keep_dims = false) {
  return reduce("Min", x, axes, keep_dims);
}
inline Output reduce_all(const Input& x, const Axes& axes = {}, bool keep_dims = false) {
  return reduce("All", x, axes, keep_dims);
}
inline Output reduce_any(const Input& x, const Axes& axes = {}, bool keep_dims = false) {
  return reduce("Any", x, axes, keep_dims);
}

inline Output argmax(const Input& x, const Input& axis, DType dtype = DType::Int64) {
  return apply_op("ArgMax", {x, axis}, {{"output_type", dtype}});
}
inline Output argmin(const Input& x, const Input& axis, DType dtype = DType::Int64) {
  return apply_op("ArgMin", {x, axis}, {{"output_type", dtype}});
}

struct TopK {
  Output values;
  Output indices;
};
/// The `k` largest along the last axis, in descending order.
inline TopK top_k(const Input& x, const Input& k) {
  const Operation op = add_node("TopKV2", {x, k});
  return {op.output(0), op.output(1)};
}
inline Output in_top_k(const Input& predictions, const Input& targets, const Input& k) {
  return apply_op("InTopKV2", {predictions, targets, k});
}

struct ScanOptions {
  bool exclusive = false;
  bool reverse = false;
};
inline Output cumsum(const Input& x, const Input& axis = 0, ScanOptions options = {}) {
  return apply_op("Cumsum", {x, axis},
                  {{"exclusive", options.exclusive}, {"reverse", options.reverse}});
}
inline Output cumprod(const Input& x, const Input& axis = 0, ScanOptions options = {}) {
  return apply_op("Cumprod", {x, axis},
                  {{"exclusive", options.exclusive}, {"reverse", options.reverse}});
}

/// `ids` must be sorted.
inline Output segment_sum(const Input& data, const Input& ids) {
  return apply_op("SegmentSum", {data, ids});
}
inline Output segment_mean(const Input& data, const Input& ids) {
  return apply_op("SegmentMean", {data, ids});
}
inline Output unsorted_segment_sum(const Input& data, const Input& ids, const Input& num_segments) {
  return apply_op("UnsortedSegmentSum", {data, ids, num_segments});
}

}  // namespace tactor
