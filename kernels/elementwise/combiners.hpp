#pragma once

#include <tactor/dtype.hpp>

#include <limits>
#include <type_traits>

// The associative operations, which serve elementwise ops, reductions, scans and pooling alike.
namespace tactor {

struct Plus {
  template <class T>
  T operator()(const T& a, const T& b) const {
    return static_cast<T>(a + b);
  }
  template <class T>
  static T identity() {
    return T(0);
  }
};

struct Times {
  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(a * b);
  }
  template <class T>
  static T identity() {
    return T(1);
  }
};

/// Larger and Smaller give NaN if either side is.
struct Larger {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_floating_point_v<T>) {
      return b != b ? b : (a < b ? b : a);
    } else {
      return a < b ? b : a;
    }
  }
  template <class T>
  static T identity() {
    using Limits = std::numeric_limits<T>;
    return Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
  }
};

struct Smaller {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_floating_point_v<T>) {
      return b != b ? b : (b < a ? b : a);
    } else {
      return b < a ? b : a;
    }
  }
  template <class T>
  static T identity() {
    using Limits = std::numeric_limits<T>;
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
};

template <class T>
T conjugate(T value) {
  if constexpr (ComplexElement<T>) {
    return std::conj(value);
  } else {
    return value;
  }
}

}  // namespace tactor
