// Ops that give a tensor another shape, and share its memory.
#include <algorithm>

#include "kernels/array/rules.hpp"

namespace tactor {
namespace {

int64_t product_of_positive(const Dims& sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) product *= std::max<int64_t>(size, 1);
  return product;
}

/// The shape that Reshape is asked for, with its -1 as an unknown size.
Shape requested_shape(const OpContext& c) {
  require(c.shape(1).rank() <= 1, "shape must be a vector, but has shape {}", c.shape(1));
  if (const std::optional<Dims> sizes = c.integers(1)) {
    require(std::ranges::count(*sizes, -1) <= 1, "shape {} has more than one -1", *sizes);
    return *sizes;
  }
  return c.partial_sizes(1).has_rank() ? c.partial_sizes(1) : Shape::unknown(c.shape(1).size());
}

void reshape_rule(OpContext& c) {
  const Shape& from = c.shape(0);
  const Shape requested = requested_shape(c);
  Dims sizes = requested.dims();
  const bool is_empty = std::ranges::count(sizes, 0) > 0;
  // Next to a zero any size fits, so one that is merely not known yet cannot be worked out.
  const bool has_one_gap =
      std::ranges::count(sizes, Shape::kUnknown) == 1 && (!is_empty || c.value(1) != nullptr);
  if (from.is_known() && has_one_gap) {
    // TensorFlow then matches the sizes that are not zero.
    const int64_t total = is_empty ? product_of_positive(from.dims()) : from.size();
    const int64_t rest = product_of_positive(sizes);
    require(total % rest == 0, "cannot reshape {} ({} elements) to {}", from, from.size(), sizes);
    *std::ranges::find(sizes, Shape::kUnknown) = total / rest;
  }
  const Shape to = requested.has_rank() ? Shape(sizes) : requested;
  require(sizes_agree(from.size(), to.size()), "cannot reshape {} ({} elements) to {}", from,
          from.size(), requested.dims());
  c.set_shape(0, to);
}

void expand_dims_rule(OpContext& c) {
  const Shape& from = c.shape(0);
  const std::optional<int64_t> axis = c.integer(1);
  if (!from.has_rank()) return c.set_shape(0, from);
  if (!axis) return c.set_shape(0, Shape::unknown(from.rank() + 1));
  Dims sizes = from.dims();
  sizes.insert(normalize_axis(*axis, from.rank() + 1), 1);
  c.set_shape(0, sizes);
}

void squeeze_rule(OpContext& c) {
  const Shape& from = c.shape(0);
  const auto& axes = c.attr<std::vector<int64_t>>("squeeze_dims");
  if (!from.has_rank() || (axes.empty() && !from.is_known())) {
    return c.set_shape(0, Shape::unknown());
  }
  std::vector<bool> named(from.rank());
  for (const int64_t axis : axes) {
    named[normalize_axis(axis, from.rank())] = true;
    require(sizes_agree(from[axis], 1), "cannot squeeze axis {} of shape {}: its size is not 1",
            axis, from);
  }
  Dims sizes;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (axes.empty() ? from[axis] != 1 : !named[axis]) sizes.push_back(from[axis]);
  }
  c.set_shape(0, sizes);
}

void add_reshaping(OpRegistry& ops, OpSpec spec) {
  spec.kernel = [](const OpContext& c) { return ViewKernel{c.output_shape()}; };
  spec.cost = costs_nothing;
  spec.gradient = [](GradientContext& g) {
    g.set(0, [&] { return reshape_like(g.grad(), g.input(0)); });
  };
  ops.add(std::move(spec));
}

}  // namespace

void register_reshape_ops(OpRegistry& ops) {
  add_reshaping(ops, {.signature = "Reshape(tensor: T, shape: Tshape) -> (output: T)",
                      .attrs = "T: values; Tshape: indices = int32",
                      .summary = "The same elements in another shape, of which one size may be -1.",
                      .shape = reshape_rule});
  add_reshaping(ops, {.signature = "ExpandDims(input: T, dim: Tdim) -> (output: T)",
                      .attrs = "T: values; Tdim: indices = int32",
                      .summary = "Inserts an axis of size 1.",
                      .shape = expand_dims_rule});
  add_reshaping(ops, {.signature = "Squeeze(input: T) -> (output: T)",
                      .attrs = "T: values; squeeze_dims: list(int) = []",
                      .summary = "Drops the named axes of size 1, or all of them.",
                      .shape = squeeze_rule});
}

}  // namespace tactor
