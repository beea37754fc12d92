#pragma once

#include <tactor/shape.hpp>

#include <cstdint>
#include <optional>

// Arithmetic for shape rules. Every function accepts unknown sizes and ranks.
namespace tactor {

inline bool sizes_agree(int64_t a, int64_t b) {
  return a == b || a == Shape::kUnknown || b == Shape::kUnknown;
}

/// The known one of two sizes that agree.
inline int64_t known_size(int64_t a, int64_t b) { return a == Shape::kUnknown ? b : a; }

/// Both throw on overflow.
int64_t add_sizes(int64_t a, int64_t b);
int64_t multiply_sizes(int64_t a, int64_t b);

inline int64_t ceil_div(int64_t a, int64_t b) { return (a / b) + (a % b > 0 ? 1 : 0); }

/// All that either shape knows; nullopt if they are not compatible.
std::optional<Shape> merge_shapes(const Shape& a, const Shape& b);

/// What both shapes have in common.
Shape relax_shapes(const Shape& a, const Shape& b);

/// NumPy's broadcasting; nullopt if they do not broadcast.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

/// An axis in [-rank, rank), counted from the front. Throws for any other.
int normalize_axis(int64_t axis, int rank);

/// Row-major strides, in elements, of sizes that are all known.
Dims row_major_strides(const Dims& sizes);

/// The strides at which a tensor of shape `from` is read when broadcast to `rank` axes.
Dims broadcast_strides(const Shape& from, int rank);

}  // namespace tactor
