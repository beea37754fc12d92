#pragma once

#include <tactor/graph.hpp>

#include <concepts>
#include <vector>

// Elementwise ops and linear algebra. Binary ops broadcast.
namespace tactor {

inline Output negative(const Input& x) { return apply_op("Neg", {x}); }
inline Output sign(const Input& x) { return apply_op("Sign", {x}); }
inline Output square(const Input& x) { return apply_op("Square", {x}); }
inline Output sqrt(const Input& x) { return apply_op("Sqrt", {x}); }
inline Output rsqrt(const Input& x) { return apply_op("Rsqrt", {x}); }
inline Output reciprocal(const Input& x) { return apply_op("Reciprocal", {x}); }
inline Output exp(const Input& x) { return apply_op("Exp", {x}); }
inline Output expm1(const Input& x) { return apply_op("Expm1", {x}); }
inline Output log(const Input& x) { return apply_op("Log", {x}); }
inline Output log1p(const Input& x) { return apply_op("Log1p", {x}); }
inline Output sin(const Input& x) { return apply_op("Sin", {x}); }
inline Output cos(const Input& x) { return apply_op("Cos", {x}); }
inline Output tan(const Input& x) { return apply_op("Tan", {x}); }
inline Output asin(const Input& x) { return apply_op("Asin", {x}); }
inline Output acos(const Input& x) { return apply_op("Acos", {x}); }
inline Output atan(const Input& x) { return apply_op("Atan", {x}); }
inline Output sinh(const Input& x) { return apply_op("Sinh", {x}); }
inline Output cosh(const Input& x) { return apply_op("Cosh", {x}); }
inline Output tanh(const Input& x) { return apply_op("Tanh", {x}); }
inline Output asinh(const Input& x) { return apply_op("Asinh", {x}); }
inline Output acosh(const Input& x) { return apply_op("Acosh", {x}); }
inline Output atanh(const Input& x) { return apply_op("Atanh", {x}); }
inline Output erf(const Input& x) { return apply_op("Erf", {x}); }
inline Output erfc(const Input& x) { return apply_op("Erfc", {x}); }
inline Output lgamma(const Input& x) { return apply_op("Lgamma", {x}); }
inline Output digamma(const Input& x) { return apply_op("Digamma", {x}); }
inline Output floor(const Input& x) { return apply_op("Floor", {x}); }
inline Output ceil(const Input& x) { return apply_op("Ceil", {x}); }
inline Output round(const Input& x) { return apply_op("Round", {x}); }
inline Output is_nan(const Input& x) { return apply_op("IsNan", {x}); }
inline Output is_inf(const Input& x) { return apply_op("IsInf", {x}); }
inline Output is_finite(const Input& x) { return apply_op("IsFinite", {x}); }
inline Output logical_not(const Input& x) { return apply_op("LogicalNot", {x}); }
inline Output invert(const Input& x) { return apply_op("Invert", {x}); }

inline Output add(const Input& x, const Input& y) { return apply_op("AddV2", {x, y}); }
inline Output subtract(const Input& x, const Input& y) { return apply_op("Sub", {x, y}); }
inline Output multiply(const Input& x, const Input& y) { return apply_op("Mul", {x, y}); }
inline Output floor_div(const Input& x, const Input& y) { return apply_op("FloorDiv", {x, y}); }
inline Output floor_mod(const Input& x, const Input& y) { return apply_op("FloorMod", {x, y}); }
inline Output truncate_div(const Input& x, const Input& y) {
  return apply_op("TruncateDiv", {x, y});
}
inline Output truncate_mod(const Input& x, const Input& y) {
  return apply_op("TruncateMod", {x, y});
}
inline Output divide_no_nan(const Input& x, const Input& y) { return apply_op("DivNoNan", {x, y}); }
inline Output multiply_no_nan(const Input& x, const Input& y) {
  return apply_op("MulNoNan", {x, y});
}
inline Output pow(const Input& x, const Input& y) { return apply_op("Pow", {x, y}); }
inline Output maximum(const Input& x, const Input& y) { return apply_op("Maximum", {x, y}); }
inline Output minimum(const Input& x, const Input& y) { return apply_op("Minimum", {x, y}); }
inline Output squared_difference(const Input& x, const Input& y) {
  return apply_op("SquaredDifference", {x, y});
}
inline Output xlogy(const Input& x, const Input& y) { return apply_op("Xlogy", {x, y}); }
inline Output xlog1py(const Input& x, const Input& y) { return apply_op("Xlog1py", {x, y}); }
inline Output xdivy(const Input& x, const Input& y) { return apply_op("Xdivy", {x, y}); }
inline Output equal(const Input& x, const Input& y) { return apply_op("Equal", {x, y}); }
inline Output not_equal(const Input& x, const Input& y) { return apply_op("NotEqual", {x, y}); }
inline Output less(const Input& x, const Input& y) { return apply_op("Less", {x, y}); }
inline Output less_equal(const Input& x, const Input& y) { return apply_op("LessEqual", {x, y}); }
inline Output greater(const Input& x, const Input& y) { return apply_op("Greater", {x, y}); }
inline Output greater_equal(const Input& x, const Input& y) {
  return apply_op("GreaterEqual", {x, y});
}
inline Output logical_and(const Input& x, const Input& y) { return apply_op("LogicalAnd", {x, y}); }
inline Output logical_or(const Input& x, const Input& y) { return apply_op("LogicalOr", {x, y}); }
inline Output bitwise_and(const Input& x, const Input& y) { return apply_op("BitwiseAnd", {x, y}); }
inline Output bitwise_or(const Input& x, const Input& y) { return apply_op("BitwiseOr", {x, y}); }
inline Output bitwise_xor(const Input& x, const Input& y) { return apply_op("BitwiseXor", {x, y}); }
inline Output left_shift(const Input& x, const Input& y) { return apply_op("LeftShift", {x, y}); }
inline Output right_shift(const Input& x, const Input& y) { return apply_op("RightShift", {x, y}); }
inline Output atan2(const Input& y, const Input& x) { return apply_op("Atan2", {y, x}); }
/// Integers round toward zero, as in C++.
inline Output divide(const Input& x, const Input& y) {
  const DType dtype = (x.adapts() ? y : x).dtype();
  return apply_op(kIntegers.contains(dtype) ? "Div" : "RealDiv", {x, y});
}

Output add_n(const std::vector<Output>& terms);
inline Output clip_by_value(const Input& x, const Input& lowest, const Input& highest) {
  return apply_op("ClipByValue", {x, lowest, highest});
}
inline Output where(const Input& condition, const Input& if_true, const Input& if_false) {
  return apply_op("SelectV2", {condition, if_true, if_false});
}

/// Adds no node if `x` has that type already.
Output cast(const Output& x, DType dtype);
template <Element T>
Output cast(const Output& x) {
  return cast(x, dtype_of<T>);
}

/// These take real and complex tensors alike.
Output abs(const Output& x);
Output conj(const Output& x);
Output real(const Output& x);
Output imag(const Output& x);
Output angle(const Output& z);
Output make_complex(const Input& real_part, const Input& imaginary_part);

struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
};
/// The product of two matrices, or of two broadcast batches of them.
Output matmul(const Input& a, const Input& b, MatMulOptions options = {});
inline Output matrix_inverse(const Input& x, bool adjoint = false) {
  return apply_op("MatrixInverse", {x}, {{"adjoint", adjoint}});
}
inline Output matrix_determinant(const Input& x) { return apply_op("MatrixDeterminant", {x}); }

template <class T>
concept InGraph = std::same_as<T, Output> || std::same_as<T, Variable>;

// == and != compare handles; use equal and not_equal for elements.
template <InGraph X>
Output operator-(const X& x) {
  return negative(x);
}
template <InGraph X>
Output operator~(const X& x) {
  return x.dtype() == DType::Bool ? logical_not(x) : invert(x);
}
template <class X, class Y>
  requires InGraph<X> || InGraph<Y>
Output operator+(const X& x, const Y& y) {
  return add(x, y);
}
template <class X, class Y>
  requires InGraph<X> || InGraph<Y>
Output operator-(const X& x, const Y& y) {
  return subtract(x, y);
}
template <class X, class Y>
  requires InGraph<X> || InGraph<Y>
Output operator*(const X& x, const Y& y) {
  return multiply(x, y);
}
template <class X, class Y>
  requires InGraph<X> || InGraph<Y>
Output operator/(const X& x, const Y& y) {
  return divide(x, y);
}
template <class X, class Y>
  requires InGraph<X> || InGraph<Y>
Output operator%(const X& x, const Y& y) {
  return floor_mod(x, y);
}
template <class X, class Y>
  requires InGraph<X> || InGraph<Y>
Output operator<(const X& x, const Y& y) {
  return less(x, y);
}
template <class X, class Y>
  requires InGraph<X> || InGraph<Y>
Output operator<=(const X& x, const Y& y) {
  return less_equal(x, y);
}
template <class X, class Y>
  requires InGraph<X> || InGraph<Y>
Output operator>(const X& x, const Y& y) {
  return greater(x, y);
}
template <class X, class Y>
  requires InGraph<X> || InGraph<Y>
Output operator>=(const X& x, const Y& y) {
  return greater_equal(x, y);
}
template <class X, class Y>
  requires InGraph<X> || InGraph<Y>
Output operator&(const X& x, const Y& y) {
  return logical_and(x, y);
}
template <class X, class Y>
  requires InGraph<X> || InGraph<Y>
Output operator|(const X& x, const Y& y) {
  return logical_or(x, y);
}

}  // namespace tactor
