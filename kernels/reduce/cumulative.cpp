#include "kernels/elementwise/combiners.hpp"
#include "kernels/op.hpp"
#include "kernels/reduce/reduction.hpp"

namespace tactor {
namespace {

void scan_shape(OpContext& c) {
  c.shape_of_rank(1, 0);
  const std::optional<int64_t> axis = c.integer(1);
  if (axis && c.shape(0).has_rank()) normalize_axis(*axis, c.shape(0).rank());
  same_shape(c);
}

ScanOptions options_of(const Node& node) {
  return {node.attr<bool>("exclusive"), node.attr<bool>("reverse")};
}

template <class Combine, class T>
void scan_block(const T* input, T* output, const AroundAxis& sizes, ScanOptions options) {
  const int64_t start = options.reverse ? (sizes.length - 1) * sizes.inner : 0;
  const int64_t step = options.reverse ? -sizes.inner : sizes.inner;
  const int64_t lag = options.exclusive ? step : 0;
  for (int64_t i = start; i < start + sizes.inner; ++i) {
    output[i] = options.exclusive ? Combine::template identity<T>() : input[i];
  }
  for (int64_t row = 1, at = start + step; row < sizes.length; ++row, at += step) {
    for (int64_t i = at; i < at + sizes.inner; ++i)
      output[i] = Combine{}(output[i - step], input[i - lag]);
  }
}

template <class Combine>
Kernel scan_kernel(const OpContext& c) {
  const AroundAxis sizes(c.shape(0), normalize_axis(*c.integer(1), c.shape(0).rank()));
  return visit_type<kWideNumbers, Kernel>(c.dtype(0), [&]<class T>() {
    return [sizes, options = options_of(c.node())](KernelCall& call) {
      T* output = call.out<T>();
      const int64_t block = sizes.length * sizes.inner;
      call.parallel_for(sizes.outer, static_cast<double>(block), [&](int64_t first, int64_t last) {
        for (int64_t at = first * block; at < last * block; at += block) {
          scan_block<Combine>(call.in<T>(0) + at, output + at, sizes, options);
        }
      });
    };
  });
}

Output sum_backwards(const GradientContext& g, const Output& terms) {
  const ScanOptions options = options_of(g.node());
  return cumsum(terms, g.input(1), {options.exclusive, !options.reverse});
}

/// Dividing by x gives the gradient where x is not zero. At the first zero along the axis it comes
/// from the products with a one in its place. At the second it is zero, but its derivative is not.
void cumprod_gradient(GradientContext& g) {
  g.set(0, [&] {
    const ScanOptions options = options_of(g.node());
    const Output is_zero = equal(g.input(0), 0);
    const Output zeros_before = cumsum(cast<int32_t>(is_zero), g.input(1), {true, options.reverse});
    Output gradient =
        divide_no_nan(sum_backwards(g, g.grad() * conj(g.output())), conj(g.input(0)));
    for (const int earlier_zeros : {0, 1}) {
      const Output here = is_zero & equal(zeros_before, earlier_zeros);
      const Output without = cumprod(where(here, 1, g.input(0)), g.input(1), options);
      gradient = where(here, sum_backwards(g, g.grad() * conj(without)), gradient);
    }
    return gradient;
  });
}

}  // namespace

void register_cumulative_ops(OpRegistry& ops) {
  OpSpec spec{
      .signature = "Cumsum(x: T, axis: Tidx) -> (out: T)",
      .attrs = "exclusive: bool = false; reverse: bool = false; T: numbers; Tidx: indices = int32",
      .summary = "The running sum along an axis.",
      .traits = {.widens_halves = true},
      .shape = scan_shape,
      .kernel = scan_kernel<Plus>,
      .gradient = [](GradientContext& g) { g.set(0, [&] { return sum_backwards(g, g.grad()); }); },
  };
  ops.add(spec);
  spec.signature = "Cumprod(x: T, axis: Tidx) -> (out: T)";
  spec.summary = "The running product along an axis.";
  spec.kernel = scan_kernel<Times>;
  spec.gradient = cumprod_gradient;
  ops.add(spec);
}

}  // namespace tactor
