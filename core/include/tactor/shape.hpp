#pragma once

#include <tactor/dims.hpp>

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>

namespace tactor {

/// The sizes of a tensor. In a graph, a size may be kUnknown, and so may the rank.
///
/// A shape is always valid: its rank is within kMaxRank, and the product of its nonzero sizes
/// fits an int64_t with room to spare, so that no stride or byte count overflows.
class Shape {
 public:
  static constexpr int64_t kUnknown = -1;
  static constexpr int kMaxRank = 64;

  /// A scalar.
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(Dims(dims)) {}
  Shape(Dims dims);

  static Shape unknown();
  static Shape unknown(int64_t rank);

  bool has_rank() const { return has_rank_; }
  /// -1 when unknown.
  int rank() const { return has_rank_ ? dims_.size() : -1; }
  bool is_known() const { return has_rank_ && std::ranges::count(dims_, kUnknown) == 0; }
  const Dims& dims() const { return dims_; }

  /// The size along `axis`, counted from the end when negative. kUnknown when the rank is.
  int64_t operator[](int64_t axis) const {
    return has_rank_ ? dims_[axis < 0 ? axis + dims_.size() : axis] : kUnknown;
  }

  /// The product of the sizes, or kUnknown.
  int64_t size() const { return size_; }
  /// The product of the sizes in [first, last), or kUnknown.
  int64_t size(int first, int last) const;

  Shape slice(int first, int last) const;
  /// This shape with another size along `axis`.
  Shape with(int axis, int64_t size) const;

  /// Whether some tensor fits both.
  bool is_compatible(const Shape& other) const;

  friend bool operator==(const Shape& a, const Shape& b) = default;

 private:
  int64_t size_ = 1;
  Dims dims_;
  bool has_rank_ = true;
};

/// The sizes of `a`, then those of `b`.
Shape concatenate(const Shape& a, const Shape& b);

/// "[?, 784]", or "<unknown>".
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

}  // namespace tactor
