#pragma once

#include <tactor/tensor.hpp>

#include "kernels/linalg/gemm.hpp"

// Float products straight from their operands, with no set-up. oneDNN and Eigen rearrange both in
// every call, which on a small product, or one with few rows, takes longer than the arithmetic.
namespace tactor {

/// B must not be transposed.
void direct_gemm(const Gemm& gemm, const void* a, const void* b, void* c);

/// A constant B, rearranged once into panels of columns that are each read as one aligned stream.
class PackedWeights {
 public:
  /// For products shaped like `gemm`.
  PackedWeights(const Gemm& gemm, const float* b);

  /// Columns can be split among threads at multiples of this.
  int64_t panel_width() const { return panel_width_; }
  /// `part` of the product, whose first column is `column`.
  void multiply(const Gemm& part, int64_t column, const void* a, void* c) const;

 private:
  int64_t panel_width_;
  Tensor panels_;
};

}  // namespace tactor
