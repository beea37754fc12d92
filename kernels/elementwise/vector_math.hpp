#pragma once

#include <cmath>

// glibc has vector versions of these, accurate to 4 ulps and exact in NaNs and infinities, but
// tells the compiler of them only under -ffast-math. With these declarations, a plain loop over a
// scalar formula calls them.
#if defined(__x86_64__) && !defined(__clang__) && __GLIBC_PREREQ(2, 35)

#define TACTOR_VECTORIZED(name, ...)                                                         \
  extern "C" [[gnu::simd("notinbranch")]] float name##f(float __VA_OPT__(, float)) noexcept; \
  extern "C" [[gnu::simd("notinbranch")]] double name(double __VA_OPT__(, double)) noexcept

TACTOR_VECTORIZED(exp);
TACTOR_VECTORIZED(expm1);
TACTOR_VECTORIZED(log);
TACTOR_VECTORIZED(log1p);
TACTOR_VECTORIZED(sin);
TACTOR_VECTORIZED(cos);
TACTOR_VECTORIZED(tan);
TACTOR_VECTORIZED(asin);
TACTOR_VECTORIZED(acos);
TACTOR_VECTORIZED(atan);
TACTOR_VECTORIZED(sinh);
TACTOR_VECTORIZED(cosh);
TACTOR_VECTORIZED(tanh);
TACTOR_VECTORIZED(asinh);
TACTOR_VECTORIZED(acosh);
TACTOR_VECTORIZED(atanh);
TACTOR_VECTORIZED(erf);
TACTOR_VECTORIZED(erfc);
TACTOR_VECTORIZED(pow, binary);
TACTOR_VECTORIZED(atan2, binary);

#undef TACTOR_VECTORIZED
#endif
