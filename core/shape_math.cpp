#include "core/shape_math.hpp"

#include "core/check.hpp"

namespace tactor {

int64_t add_sizes(int64_t a, int64_t b) {
  if (a == Shape::kUnknown || b == Shape::kUnknown) return Shape::kUnknown;
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "the size {} + {} is too large", a, b);
  return sum;
}

int64_t multiply_sizes(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (a == Shape::kUnknown || b == Shape::kUnknown) return Shape::kUnknown;
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "the size {} * {} is too large", a, b);
  return product;
}

std::optional<Shape> merge_shapes(const Shape& a, const Shape& b) {
  if (!a.is_compatible(b)) return std::nullopt;
  if (!a.has_rank()) return b;
  Dims dims = a.dims();
  for (int axis = 0; axis < dims.size(); ++axis) dims[axis] = known_size(dims[axis], b[axis]);
  return dims;
}

Shape relax_shapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || a.rank() != b.rank()) return Shape::unknown();
  Dims dims = a.dims();
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != b[axis]) dims[axis] = Shape::kUnknown;
  }
  return dims;
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::unknown();
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Dims dims = (a.rank() < b.rank() ? b : a).dims();
  for (int back = 1; back <= shorter.rank(); ++back) {
    int64_t& size = dims[dims.size() - back];
    const int64_t other = shorter[-back];
    if (other == 1) continue;
    if (size != 1 && !sizes_agree(size, other)) return std::nullopt;
    size = size == 1 ? other : known_size(size, other);
  }
  return dims;
}

int normalize_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims row_major_strides(const Dims& sizes) {
  Dims strides(sizes.size(), 1);
  for (int axis = sizes.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * sizes[axis];
  }
  return strides;
}

Dims broadcast_strides(const Shape& from, int rank) {
  const Dims dense = row_major_strides(from.dims());
  Dims strides(rank, 0);
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from[axis] != 1) strides[rank - from.rank() + axis] = dense[axis];
  }
  return strides;
}

}  // namespace tactor
