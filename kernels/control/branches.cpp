#include "kernels/op.hpp"

namespace tactor {
namespace {

void switch_shape(OpContext& c) {
  c.shape_of_rank(1, 0);
  c.forward(0, 0);
  c.forward(0, 1);
}

Kernel switch_kernel(const OpContext& /*c*/) {
  // As a bool, a fed byte other than 0 or 1 could become the index itself.
  return
      [](KernelCall& call) { call.set_output(*call.in<uint8_t>(1) != 0 ? 1 : 0, call.input(0)); };
}

/// Of the two sides, only the one that was taken has a live gradient, or live zeros.
void switch_gradient(GradientContext& g) {
  g.set(0, [&] { return apply_op("Merge", {g.grad(0), g.grad(1)}); });
}

void merge_shape(OpContext& c) {
  std::optional<Shape> shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.dtype(i) == DType::Invalid) continue;
    shape = shape ? relax_shapes(*shape, c.shape(i)) : c.shape(i);
  }
  c.set_shape(0, shape.value_or(Shape::unknown()));
  c.set_shape(1, {});
}

Kernel merge_kernel(const OpContext& c) {
  int32_t live = 0;
  while (c.dtype(live) == DType::Invalid) ++live;
  return [live, index = Tensor::scalar(live)](KernelCall& call) {
    call.set_output(0, call.input(live));
    call.set_output(1, index);
  };
}

void merge_gradient(GradientContext& g) {
  for (int i = 0; i < g.num_inputs(); ++i) {
    g.set(i, [&] { return add_node("Switch", {g.grad(), equal(g.output(1), i)}).output(1); });
  }
}

}  // namespace

void register_control_flow_ops(OpRegistry& ops) {
  for (const std::string name : {"Switch", "RefSwitch"}) {
    ops.add({
        .signature = name + "(data: T, pred: bool) -> (output_false: T, output_true: T)",
        .attrs = "T: values | resource",
        .summary = "Passes data to the output that pred picks. The other is dead.",
        .traits = {.forwards_refs = true, .routes = true},
        .shape = switch_shape,
        .kernel = switch_kernel,
        .gradient = switch_gradient,
    });
  }
  ops.add({
      .signature = "Merge(inputs: N*T) -> (output: T, value_index: int32)",
      .attrs = "T: values | resource; N: int",
      .summary = "The first live input, and its index. Dead if all inputs are.",
      .traits = {.merges = true},
      .shape = merge_shape,
      .kernel = merge_kernel,
      .gradient = merge_gradient,
  });
}

}  // namespace tactor
