#include "kernels/op.hpp"

// The engine moves these ops' outputs between frames. Their kernels only pass the value on.
namespace tactor {
namespace {

void enter_shape(OpContext& c) {
  const auto overlap = c.attr<int64_t>("parallel_iterations");
  require(overlap > 0, "parallel_iterations is {}, but must be positive", overlap);
  c.forward(0, 0);
  if (c.attr<bool>("is_constant")) return;
  c.output(0).value = {};
  c.output(0).as_shape = Shape::unknown();
}

void add_mover(OpRegistry& ops, const std::string& name, LoopRole role, const char* summary,
               const char* attrs, const ShapeRule& shape) {
  for (const std::string kind : {"", "Ref"}) {
    ops.add({
        .signature = kind + name + "(data: T) -> (output: T)",
        .attrs = std::string("T: any; ") + attrs,
        .summary = summary,
        .traits = {.forwards_refs = role == LoopRole::Enter || !kind.empty(), .loop_role = role},
        .shape = shape,
        .kernel = forward_kernel,
    });
  }
}

}  // namespace

void register_loop_ops(OpRegistry& ops) {
  const auto forward = [](OpContext& c) { c.forward(0, 0); };
  add_mover(ops, "Enter", LoopRole::Enter,
            "Passes data into a loop: to its first iteration or, if constant, to all.",
            "frame_name: string; is_constant: bool = false; parallel_iterations: int = 10",
            enter_shape);
  add_mover(ops, "NextIteration", LoopRole::NextIteration, "Passes data to the next iteration.", "",
            forward);
  add_mover(ops, "Exit", LoopRole::Exit, "Passes data out of a loop.", "", forward);
  ops.add({
      .signature = "LoopCond(input: bool) -> (output: bool)",
      .summary = "Marks the scalar that decides whether a loop goes on.",
      .shape = [](OpContext& c) { c.set_shape(0, c.shape_of_rank(0, 0)); },
      .kernel = forward_kernel,
  });
  ops.add({
      .signature = "ControlTrigger() -> ()",
      .summary = "Like NoOp, but live even if its control inputs are dead.",
      .traits = {.identity = true, .ignores_dead = true},
      .shape = [](OpContext&) {},
      .kernel = forward_kernel,
  });
}

}  // namespace tactor
