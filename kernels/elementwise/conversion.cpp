#include <cstring>

#include "kernels/elementwise/formula.hpp"

namespace tactor {
namespace {

int mantissa_bits(DType dtype) {
  switch (dtype) {
    case DType::BFloat16:
      return 7;
    case DType::Half:
      return 10;
    case DType::Float:
    case DType::Complex64:
      return 23;
    default:
      return 52;
  }
}

/// A copy with the lowest `bits` of each number cleared, so that rounding it changes nothing.
template <class Real, class Word>
Tensor without_low_bits(const Tensor& tensor, int bits) {
  Tensor copy = tensor.clone();
  for (Real& value :
       std::span(static_cast<Real*>(copy.mutable_data()), copy.size_in_bytes() / sizeof(Real))) {
    if (!std::isnan(value)) value = std::bit_cast<Real>(std::bit_cast<Word>(value) >> bits << bits);
  }
  return copy;
}

int bits_to_truncate(const OpContext& c) {
  const bool narrows = kWideInexact.contains(c.dtype(0)) && kInexact.contains(c.output_dtype());
  if (!narrows || !c.attr<bool>("Truncate")) return 0;
  return std::max(0, mantissa_bits(c.dtype(0)) - mantissa_bits(c.output_dtype()));
}

ElementFunction cast_function(const OpContext& c) {
  if (c.dtype(0) == c.output_dtype() || bits_to_truncate(c) > 0) return {};
  return {.loop = find_converter(c.dtype(0), c.output_dtype()), .cost = kCheap};
}

Kernel cast_kernel(const OpContext& c) {
  if (c.dtype(0) == c.output_dtype()) return forward_kernel(c);
  const int bits = bits_to_truncate(c);
  if (bits == 0) return broadcasting_kernel(c, cast_function(c));
  return [bits, dtype = c.output_dtype()](KernelCall& call) {
    const Tensor& x = call.input(0);
    const bool is_single = mantissa_bits(x.dtype()) == mantissa_bits(DType::Float);
    call.set_output(0, (is_single ? without_low_bits<float, uint32_t>(x, bits)
                                  : without_low_bits<double, uint64_t>(x, bits))
                           .cast(dtype));
  };
}

void cast_shape(OpContext& c) {
  same_shape(c);
  if (kIndices.contains(c.output_dtype())) c.output(0).as_shape = c.partial_sizes(0);
}

void bitcast_shape(OpContext& c) {
  const auto from = static_cast<int64_t>(size_of(c.dtype(0)));
  const auto to = static_cast<int64_t>(size_of(c.output_dtype()));
  const Shape& shape = c.shape(0);
  if (from >= to) {
    c.set_shape(0, from == to ? shape : concatenate(shape, {from / to}));
  } else if (shape.has_rank()) {
    require(shape.rank() > 0 && sizes_agree(shape[-1], to / from),
            "to make {} of {}, the last size must be {}, but the shape is {}", c.output_dtype(),
            c.dtype(0), to / from, shape);
    c.set_shape(0, shape.slice(0, shape.rank() - 1));
  }
}

DType real_type(DType complex) {
  return complex == DType::Complex128 ? DType::Double : DType::Float;
}

/// The kernel writes the type that goes with the input, so the node must ask for that one.
void complex_shape(OpContext& c) {
  const bool from_complex = kComplexes.contains(c.dtype(0));
  const DType real = from_complex ? c.output_dtype() : c.dtype(0);
  const DType complex = from_complex ? c.dtype(0) : c.output_dtype();
  require(real == real_type(complex), "{} does not go with {}", real, complex);
  broadcast_shape(c);
}

template <class Formula>
OpSpec complex_part(const std::string& name, const char* summary, Formula formula,
                    GradientRule gradient) {
  const char* arguments =
      name == "ComplexAbs" ? "(x: T) -> (y: Tout)" : "(input: T) -> (output: Tout)";
  return unary<kComplexes>(
      {name + arguments, summary, std::move(gradient), kCheap,
       "T: complexes = complex64; Tout: float32 | float64 = float32", complex_shape},
      formula);
}

Output part_of(std::string_view op, const Output& z) {
  return apply_op(op, {z}, {{"Tout", real_type(z.dtype())}});
}

bool is_complex(const Output& x) { return kComplexes.contains(x.dtype()); }

void register_complex(OpRegistry& ops) {
  ops.add(complex_part(
      "Real", "The real part.", [](auto z) { return z.real(); },
      [](GradientContext& g) { g.set(0, [&] { return make_complex(g.grad(), 0); }); }));
  ops.add(complex_part(
      "Imag", "The imaginary part.", [](auto z) { return z.imag(); },
      [](GradientContext& g) { g.set(0, [&] { return make_complex(0, g.grad()); }); }));
  ops.add(complex_part(
      "Angle", "The argument.", [](auto z) { return std::arg(z); },
      [](GradientContext& g) {
        g.set(0, [&] { return make_complex(0, g.grad()) / conj(g.input(0)); });
      }));
  ops.add(complex_part(
      "ComplexAbs", "The modulus.", [](auto z) { return std::abs(z); },
      [](GradientContext& g) {
        // Not Sign, through which no second derivative would flow.
        g.set(0, [&] { return make_complex(divide_no_nan(g.grad(), g.output()), 0) * g.input(0); });
      }));
  ops.add(unary<kComplexes>({"Conj(input: T) -> (output: T)", "The complex conjugate.",
                             [](GradientContext& g) { g.set(0, [&] { return conj(g.grad()); }); },
                             kCheap, "T: complexes = complex64"},
                            [](auto z) { return std::conj(z); }));
  ops.add(binary<kWideFloats>(
      {"Complex(real: T, imag: T) -> (out: Tout)", "real + i * imag.",
       partials([](const Operands& o) { return real(o.dz); },
                [](const Operands& o) { return imag(o.dz); }),
       kCheap, "T: float32 | float64 = float32; Tout: complexes = complex64", complex_shape},
      [](auto x, auto y) { return std::complex(x, y); }));
}

}  // namespace

Output cast(const Output& x, DType dtype) {
  return x.dtype() == dtype ? x : apply_op("Cast", {x}, {{"DstT", dtype}});
}

Output abs(const Output& x) {
  return is_complex(x) ? part_of("ComplexAbs", x) : apply_op("Abs", {x});
}
Output conj(const Output& x) { return is_complex(x) ? apply_op("Conj", {x}) : x; }
Output real(const Output& x) { return is_complex(x) ? part_of("Real", x) : x; }
Output imag(const Output& x) { return is_complex(x) ? part_of("Imag", x) : zeros_like(x); }
Output angle(const Output& z) { return is_complex(z) ? part_of("Angle", z) : atan2(0, z); }

Output make_complex(const Input& real_part, const Input& imaginary_part) {
  const bool is_double = (real_part.adapts() ? imaginary_part : real_part).dtype() == DType::Double;
  return apply_op("Complex", {real_part, imaginary_part},
                  {{"Tout", is_double ? DType::Complex128 : DType::Complex64}});
}

void register_conversion_ops(OpRegistry& ops) {
  ops.add({
      .signature = "Cast(x: SrcT) -> (y: DstT)",
      .attrs = "SrcT: values; DstT: values; Truncate: bool = false",
      .summary = "Converts each element. Floats become integers by rounding toward zero.",
      .shape = cast_shape,
      .kernel = cast_kernel,
      .gradient =
          [](GradientContext& g) { g.set(0, [&] { return cast(g.grad(), g.input(0).dtype()); }); },
      .element = cast_function,
  });
  ops.add({
      .signature = "Bitcast(input: T) -> (output: type)",
      .attrs = "T: numbers; type: numbers",
      .summary = "The same bytes as another type.",
      .shape = bitcast_shape,
      .kernel = [](const OpContext&) -> Kernel {
        return [](KernelCall& call) {
          std::memcpy(call.out(), call.in(0), call.input(0).size_in_bytes());
        };
      },
      .gradient = no_gradient,
  });
  register_complex(ops);
}

}  // namespace tactor
