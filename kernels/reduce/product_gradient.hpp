#pragma once

#include "kernels/op.hpp"

namespace tactor {

/// For each element, the product of the others in its group, without dividing by a zero. `sum` and
/// `product` fold each group, into a result that broadcasts against `x`.
Output product_of_others(const Output& x, const auto& sum, const auto& product) {
  const auto sum_of_others = [&](const Output& terms) { return sum(terms) - terms; };
  const Output is_zero = equal(x, 0);
  const Output nonzero = where(is_zero, 1, x);
  const Output other_zeros = sum_of_others(cast<int32_t>(is_zero));
  // A lone zero stays a factor, so that the second derivative flows through it.
  const Output lone_zero = where(equal(other_zeros, 1), sum_of_others(where(is_zero, x, 0)), 0);
  return multiply_no_nan(product(nonzero) / nonzero, where(equal(other_zeros, 0), 1, lone_zero));
}

}  // namespace tactor
