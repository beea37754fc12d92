#include "kernels/containers/list_gradients.hpp"

#include "kernels/containers/pieces.hpp"
#include "kernels/op.hpp"

namespace tactor {
namespace {

/// The element_shape of a gradient: an earlier op may add an element of another shape to it.
Tensor any_shape() { return Tensor::scalar<int32_t>(-1); }

Attrs of_type(DType dtype) { return {{"element_dtype", dtype}}; }

Output length_of(const Output& list) { return apply_op("TensorListLength", {list}); }

Output resized(const Output& list, const Output& length) {
  return apply_op("TensorListResize", {list, length});
}

Input element_shape_of(const Output& element) {
  return kObjects.contains(element.dtype()) ? Input(any_shape()) : gradient_shape(element);
}

Output row_shape_of(const Output& whole) {
  const Shape row = row_shape(whole.shape());
  if (!row.is_known()) return slice(gradient_shape(whole), {1}, {-1});
  return whole.graph().constant(from_dims(row.dims(), DType::Int32, {row.rank()}));
}

Output zeros_for(const Output& list, DType dtype) {
  // No shape could tell what the zero of an inner list is.
  if (dtype == DType::Variant) return zeros_like(list);
  return apply_op("TensorListReserve", {any_shape(), length_of(list)}, of_type(dtype));
}

Output scattered_into(const Output& list, const Output& rows, const Output& indices) {
  return apply_op("TensorListScatterIntoExistingList", {list, rows, indices});
}

/// The distinct indices, and for each index its place among them.
Operation distinct(const Output& indices) { return add_node("Unique", {reshape(indices, {-1})}); }

/// The gradient of `rows`, which were written at `indices` of the list whose gradient is given.
Output written_rows_gradient(const Output& gradient, const Output& rows, const Output& indices) {
  const Output read =
      apply_op("TensorListGather", {gradient, indices, row_shape_of(rows)}, of_type(rows.dtype()));
  // Of the rows with one index, only the last is in the list.
  const Operation unique = distinct(indices);
  const Output count = num_elements(indices);
  const Output last = apply_op(
      "UnsortedSegmentMax",
      {apply_op("Range", {0, count, 1}), unique.output(1), num_elements(unique.output(0))});
  return apply_op("UnsortedSegmentSum", {gather(read, last), last, count});
}

}  // namespace

void list_push_back_gradient(GradientContext& g) {
  const Operation popped = add_node("TensorListPopBack", {g.grad(), element_shape_of(g.input(1))},
                                    of_type(g.input(1).dtype()));
  for (const int i : {0, 1}) g.set(i, [&] { return popped.output(i); });
}

void list_pop_back_gradient(GradientContext& g) {
  g.set(0, [&] { return apply_op("TensorListPushBack", {g.grad(0), g.grad(1)}); });
}

void list_get_item_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output index = g.input(1).shape().rank() == 0 ? g.input(1) : reshape(g.input(1), Dims());
    return apply_op("TensorListSetItem",
                    {zeros_for(g.input(0), g.output().dtype()), index, g.grad()});
  });
}

void list_set_item_gradient(GradientContext& g) {
  const Output index = g.input(1);
  const Output item = g.input(2);
  const bool grows = g.attr<bool>("resize_if_index_out_of_bounds");
  const auto item_of = [&](const Output& list) {
    return apply_op("TensorListGetItem", {list, index, element_shape_of(item)},
                    of_type(item.dtype()));
  };
  const Output item_gradient = item_of(g.grad());
  g.set(2, [&] { return item_gradient; });
  g.set(0, [&] {
    Output replaced = item_gradient;
    if (item.dtype() == DType::Variant) {
      replaced = item_of(grows ? resized(g.input(0), length_of(g.grad())) : g.input(0));
    }
    const Output rest = apply_op("TensorListSetItem", {g.grad(), index, zeros_like(replaced)});
    return grows ? resized(rest, length_of(g.input(0))) : rest;
  });
}

void list_resize_gradient(GradientContext& g) {
  // The zeros give inner lists that were cut off their gradients.
  g.set(0,
        [&] { return add_n({resized(g.grad(), length_of(g.input(0))), zeros_like(g.input(0))}); });
}

void list_from_tensor_gradient(GradientContext& g) {
  const Output whole = g.input(0);
  g.set(0, [&] {
    return apply_op("TensorListStack", {g.grad(), row_shape_of(whole)},
                    {{"element_dtype", whole.dtype()}, {"num_elements", whole.shape()[0]}});
  });
}

void list_stack_gradient(GradientContext& g) {
  g.set(0, [&] { return apply_op("TensorListFromTensor", {g.grad(), any_shape()}); });
}

void list_gather_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Operation unique = distinct(g.input(1));
    const Output sums = apply_op("UnsortedSegmentSum",
                                 {g.grad(), unique.output(1), num_elements(unique.output(0))});
    return scattered_into(zeros_for(g.input(0), sums.dtype()), sums, unique.output(0));
  });
}

void list_scatter_gradient(GradientContext& g) {
  g.set(0, [&] { return written_rows_gradient(g.grad(), g.input(0), g.input(1)); });
}

void list_scatter_into_gradient(GradientContext& g) {
  g.set(0, [&] {
    return resized(scattered_into(g.grad(), zeros_like(g.input(1)), g.input(2)),
                   length_of(g.input(0)));
  });
  g.set(1, [&] { return written_rows_gradient(g.grad(), g.input(1), g.input(2)); });
}

void list_concat_gradient(GradientContext& g) {
  g.set(0, [&] { return apply_op("TensorListSplit", {g.grad(), any_shape(), g.output(1)}); });
}

void list_split_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output shape = concat({Tensor::vector<int32_t>({-1}), row_shape_of(g.input(0))}, 0);
    return apply_op("TensorListConcatV2", {g.grad(), shape, g.input(2)},
                    of_type(g.input(0).dtype()));
  });
}

}  // namespace tactor
