#include "kernels/op.hpp"

namespace tactor {
namespace {

void forward_shapes(OpContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) c.forward(i, i);
}

OpSpec identity_op(const std::string& name, const char* summary, GradientRule gradient,
                   bool forwards_refs) {
  return {
      .signature = name + "(input: T) -> (output: T)",
      .attrs = "T: any",
      .summary = summary,
      .traits = {.forwards_refs = forwards_refs, .identity = true},
      .shape = forward_shapes,
      .kernel = forward_kernel,
      .gradient = std::move(gradient),
  };
}

}  // namespace

Operation group(const std::vector<Operation>& operations, std::string_view name) {
  require(!operations.empty(), "group needs at least one operation");
  Graph graph = operations[0].graph();
  const BuildScope after = graph.control_dependencies(operations);
  return graph.add("NoOp", {}, {}, name);
}

void register_identity_ops(OpRegistry& ops) {
  for (const char* name : {"Identity", "RefIdentity"}) {
    ops.add(
        identity_op(name, "Its input. A reference to a variable stays one.", pass_gradient, true));
  }
  ops.add(identity_op("Snapshot", "Its input's value at this moment.", pass_gradient, false));
  ops.add(identity_op("StopGradient", "Its input, through which no gradient flows.", no_gradient,
                      false));
  OpSpec prevent =
      identity_op("PreventGradient", "Its input. Asking for a gradient through it is an error.",
                  nullptr, false);
  prevent.attrs += "; message: string = ''";
  ops.add(std::move(prevent));
  ops.add({
      .signature = "IdentityN(input: T) -> (output: T)",
      .attrs = "T: list(type)",
      .summary = "Its inputs, once all have arrived.",
      .traits = {.identity = true},
      .shape = forward_shapes,
      .kernel = forward_kernel,
      .gradient =
          [](GradientContext& g) {
            for (int i = 0; i < g.num_inputs(); ++i) {
              if (g.has_grad(i)) g.set(i, [&] { return g.grad(i); });
            }
          },
  });
  ops.add({
      .signature = "NoOp() -> ()",
      .summary = "Does nothing, after its control inputs.",
      .traits = {.identity = true},
      .shape = forward_shapes,
      .kernel = forward_kernel,
  });
}

}  // namespace tactor
