#pragma once

#include <tactor/graph.hpp>

#include <cstdint>
#include <optional>
#include <vector>

// Ops that describe, make and rearrange arrays.
namespace tactor {

inline Output shape_of(const Input& x, DType dtype = DType::Int32) {
  return apply_op("Shape", {x}, {{"out_type", dtype}});
}
inline Output rank_of(const Input& x) { return apply_op("Rank", {x}); }
inline Output num_elements(const Input& x, DType dtype = DType::Int32) {
  return apply_op("Size", {x}, {{"out_type", dtype}});
}

/// One size may be -1, for whatever is left.
inline Output reshape(const Input& x, const Input& shape) {
  return apply_op("Reshape", {x, shape});
}
inline Output expand_dims(const Input& x, const Input& axis) {
  return apply_op("ExpandDims", {x, axis});
}
/// With no axes, drops all of size 1.
inline Output squeeze(const Input& x, std::vector<int64_t> axes = {}) {
  return apply_op("Squeeze", {x}, {{"squeeze_dims", std::move(axes)}});
}
inline Output broadcast_to(const Input& x, const Input& shape) {
  return apply_op("BroadcastTo", {x, shape});
}

inline Output fill(const Input& shape, const Input& value) {
  return apply_op("Fill", {shape, value});
}
inline Output zeros_like(const Input& x) { return apply_op("ZerosLike", {x}); }
inline Output ones_like(const Input& x) { return apply_op("OnesLike", {x}); }
inline Output range(const Input& start, const Input& limit, const Input& delta = 1) {
  return apply_op("Range", {start, limit, delta});
}
inline Output one_hot(const Input& indices, const Input& depth, const Input& on = 1.0,
                      const Input& off = 0.0, int64_t axis = -1) {
  return apply_op("OneHot", {indices, depth, on, off}, {{"axis", axis}});
}

inline Output concat(std::vector<Input> parts, const Input& axis) {
  parts.push_back(axis);
  return apply_op("ConcatV2", parts);
}
inline Output stack(const std::vector<Input>& parts, int64_t axis = 0) {
  return apply_op("Pack", parts, {{"axis", axis}});
}
/// Into `count` equal parts.
inline std::vector<Output> split(const Input& x, int64_t count, const Input& axis = 0) {
  return add_node("Split", {axis, x}, {{"num_split", count}}).outputs();
}
/// Into parts of these sizes, of which one may be -1.
inline std::vector<Output> split_sizes(const Input& x, const std::vector<int64_t>& sizes,
                                       const Input& axis = 0) {
  return add_node("SplitV", {x, sizes, axis}, {{"num_split", std::ssize(sizes)}}).outputs();
}
/// The size along `axis` must be known.
std::vector<Output> unstack(const Output& x, int64_t axis = 0);

/// A size of -1 reaches to the end.
inline Output slice(const Input& x, const Input& begin, const Input& size) {
  return apply_op("Slice", {x, begin, size});
}

/// What strided_slice takes of one axis, as in NumPy: `{2}` is 2, `{{}, -1}` with two or three
/// members is :-1, and there are Index::all(), Index::ellipsis() and Index::new_axis().
struct Index {
  enum class Kind : uint8_t { Range, Single, Ellipsis, NewAxis };

  Index(int64_t single) : begin(single), kind(Kind::Single) {}
  Index(std::optional<int64_t> first, std::optional<int64_t> last, int64_t step = 1)
      : begin(first), end(last), stride(step) {}
  static Index all() { return of_kind(Kind::Range); }
  static Index ellipsis() { return of_kind(Kind::Ellipsis); }
  static Index new_axis() { return of_kind(Kind::NewAxis); }

  std::optional<int64_t> begin;
  std::optional<int64_t> end;
  int64_t stride = 1;
  Kind kind = Kind::Range;

 private:
  static Index of_kind(Kind kind) {
    Index index(std::nullopt, std::nullopt);
    index.kind = kind;
    return index;
  }
};
Output strided_slice(const Input& x, const std::vector<Index>& indices);

/// The elements to add before and after, along each axis.
inline Output pad(const Input& x, const Input& paddings) { return apply_op("Pad", {x, paddings}); }
inline Output pad(const Input& x, const Input& paddings, const Input& value) {
  return apply_op("PadV2", {x, paddings, value});
}
inline Output tile(const Input& x, const Input& multiples) {
  return apply_op("Tile", {x, multiples});
}
inline Output transpose(const Input& x, const Input& permutation) {
  return apply_op("Transpose", {x, permutation});
}
/// Reverses the order of the axes.
Output transpose(const Output& x);
inline Output reverse(const Input& x, const Input& axes) {
  return apply_op("ReverseV2", {x, axes});
}

inline Output gather(const Input& params, const Input& indices, const Input& axis = 0,
                     int64_t batch_dims = 0) {
  return apply_op("GatherV2", {params, indices, axis}, {{"batch_dims", batch_dims}});
}
inline Output gather_nd(const Input& params, const Input& indices) {
  return apply_op("GatherNd", {params, indices});
}
/// Zeros of this shape, with `updates` added at `indices`.
inline Output scatter_nd(const Input& indices, const Input& updates, const Input& shape) {
  return apply_op("ScatterNd", {indices, updates, shape});
}
/// The coordinates of the elements that are not zero, a row each.
inline Output where(const Input& condition) { return apply_op("Where", {condition}); }

}  // namespace tactor
