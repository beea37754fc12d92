#include <Eigen/LU>

#include "kernels/op.hpp"

namespace tactor {
namespace {

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

Shape square_shape(const OpContext& c) {
  c.require_min_rank(0, 2);
  const Shape& shape = c.shape(0);
  require(sizes_agree(shape[-2], shape[-1]), "the matrices must be square, but the shape is {}",
          shape);
  const int64_t size = known_size(shape[-2], shape[-1]);
  return shape.with(-2, size).with(-1, size);
}

/// Calls `use(index, decomposition, results)` for each matrix. Eigen reads a row-major matrix as
/// its transpose, which has the same determinant and the transposed inverse.
template <class Use>
Kernel lu_kernel(const OpContext& c, Use use) {
  const int64_t size = c.shape(0)[-1];
  const int64_t count = c.shape(0).size(0, c.shape(0).rank() - 2);
  // Narrower types are computed in double too, which halves the code that Eigen has to make.
  const DType precise = kComplexes.contains(c.dtype(0)) ? DType::Complex128 : DType::Double;
  return visit_type<TypeSet{DType::Double, DType::Complex128}, Kernel>(precise, [&]<class T>() {
    return [=, shape = c.output_shape(), dtype = c.output_dtype()](KernelCall& call) {
      const Tensor input = call.input(0).cast(precise);
      Tensor output = call.scratch(precise, shape);
      T* results = output.mutable_values<T>().data();
      call.parallel_for(count, 100 + (0.1 * std::pow(size, 3)), [&](int64_t first, int64_t last) {
        Eigen::PartialPivLU<Matrix<T>> lu(size);
        for (int64_t i = first; i < last; ++i) {
          if (size > 0)
            lu.compute(Eigen::Map<const Matrix<T>>(input.values<T>().data() + (i * size * size),
                                                   size, size));
          use(i, lu, results);
        }
      });
      call.set_output(0, output.cast(dtype));
    };
  });
}

Kernel inverse_kernel(const OpContext& c) {
  return lu_kernel(c, [adjoint = c.attr<bool>("adjoint")]<class T>(int64_t index, const auto& lu,
                                                                   T* results) {
    require(lu.matrixLU().diagonal().cwiseAbs().minCoeff() > 0, "matrix {} is not invertible",
            index);
    Eigen::Map<Matrix<T>> inverse(results + (index * lu.rows() * lu.rows()), lu.rows(), lu.rows());
    inverse = lu.inverse();
    if (adjoint) inverse.adjointInPlace();
  });
}

Kernel determinant_kernel(const OpContext& c) {
  return lu_kernel(c, []<class T>(int64_t index, const auto& lu, T* results) {
    results[index] = lu.rows() == 0 ? T(1) : lu.determinant();
  });
}

void inverse_gradient(GradientContext& g) {
  g.set(0, [&] {
    const bool adjoint = g.attr<bool>("adjoint");
    const Output right = apply_op("BatchMatMulV2", {g.grad(), g.output()},
                                  {{"adj_x", adjoint}, {"adj_y", !adjoint}});
    return -apply_op("BatchMatMulV2", {g.output(), right}, {{"adj_x", !adjoint}});
  });
}

void determinant_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output scale = expand_dims(expand_dims(g.grad() * conj(g.output()), -1), -1);
    return scale * matrix_inverse(g.input(0), true);
  });
}

}  // namespace

void register_linear_algebra_ops(OpRegistry& ops) {
  ops.add({
      .signature = "MatrixInverse(input: T) -> (output: T)",
      .attrs = "adjoint: bool = false; T: inexact",
      .summary = "The inverse of each matrix of a batch. Fails for a singular one.",
      .shape = [](OpContext& c) { c.set_shape(0, square_shape(c)); },
      .kernel = inverse_kernel,
      .gradient = inverse_gradient,
  });
  ops.add({
      .signature = "MatrixDeterminant(input: T) -> (output: T)",
      .attrs = "T: inexact",
      .summary = "The determinant of each matrix of a batch.",
      .shape =
          [](OpContext& c) { c.set_shape(0, square_shape(c).slice(0, c.shape(0).rank() - 2)); },
      .kernel = determinant_kernel,
      .gradient = determinant_gradient,
  });
}

}  // namespace tactor
