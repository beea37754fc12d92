#include "tests/kernels/gradient_check.hpp"

namespace tactor::test {
namespace {

using Inputs = const std::vector<Output>&;

Tensor longs(const std::vector<int64_t>& values) { return Tensor::vector(values); }
Attrs of(DType dtype) { return {{"element_dtype", dtype}}; }

Output empty(const Output& near, DType dtype = DType::Double) {
  return near.graph().add("EmptyTensorList", {-1, -1}, of(dtype)).output();
}
Output push(const Output& list, const Output& x) {
  return apply_op("TensorListPushBack", {list, x});
}
Output pushed(Inputs items) {
  Output list = empty(items[0], items[0].dtype());
  for (const Output& item : items) list = push(list, item);
  return list;
}
Operation pop(const Output& list, DType dtype = DType::Double) {
  return add_node("TensorListPopBack", {list, -1}, of(dtype));
}
Output item(const Output& list, int index, DType dtype = DType::Double) {
  return apply_op("TensorListGetItem", {list, index, -1}, of(dtype));
}
Output with_item(const Output& list, int index, const Output& x, bool grows = false) {
  return apply_op("TensorListSetItem", {list, index, x},
                  {{"resize_if_index_out_of_bounds", grows}});
}
Output listed(const Output& x) { return apply_op("TensorListFromTensor", {x, -1}); }
Output stacked(const Output& list) {
  return apply_op("TensorListStack", {list, -1}, of(DType::Double));
}
Output resized(const Output& list, int size) { return apply_op("TensorListResize", {list, size}); }

}  // namespace

/// All are linear.
std::vector<GradientCase> container_gradient_cases() {
  return {
      {"push and stack", {{2}, {2}}, [](Inputs x) { return stacked(pushed({x[0], x[1], x[0]})); }},
      {"pop, using the element", {{2}, {3, 2}}, [](Inputs x) { return pop(pushed(x)).output(1); }},
      {"pop, using the rest",
       {{2}, {3, 2}},
       [](Inputs x) { return stacked(pop(pushed(x)).output(0)); }},
      {"get",
       {{3, 2}},
       [](Inputs x) {
         const Output list = listed(x[0]);
         return item(list, 0) + (item(list, 2) * 2) + item(list, 0);
       }},
      {"get among shapes", {{2}, {3}, {1, 2}}, [](Inputs x) { return item(pushed(x), 1); }},
      {"set", {{3, 2}, {2}}, [](Inputs x) { return stacked(with_item(listed(x[0]), 1, x[1])); }},
      {"set past the end",
       {{3, 2}, {2}},
       [](Inputs x) { return stacked(with_item(listed(x[0]), 4, x[1], true)); }},
      {"resize", {{3, 2}}, [](Inputs x) { return stacked(resized(resized(listed(x[0]), 2), 4)); }},
      {"gather with repeats",
       {{4, 2}},
       [](Inputs x) {
         return apply_op("TensorListGather", {listed(x[0]), {3, 0, 3}, -1}, of(DType::Double));
       }},
      {"scatter with repeats",
       {{3, 2}},
       [](Inputs x) {
         return stacked(apply_op("TensorListScatter", {x[0], {2, 0, 2}, -1})) +
                stacked(apply_op("TensorListScatterV2", {x[0], {1, 1, 0}, -1, 3}));
       }},
      {"scatter into a list",
       {{2, 2}, {3, 2}},
       [](Inputs x) {
         return stacked(
             apply_op("TensorListScatterIntoExistingList", {listed(x[0]), x[1], {3, 1, 3}}));
       }},
      {"concat",
       {{1, 2}, {3, 2}},
       [](Inputs x) {
         return apply_op("TensorListConcat", {pushed(x)}, of(DType::Double)) +
                apply_op("TensorListConcatV2", {pushed({x[1], x[0]}), -1, longs({})},
                         of(DType::Double));
       }},
      {"split",
       {{5, 2}},
       [](Inputs x) { return item(apply_op("TensorListSplit", {x[0], -1, longs({1, 3, 1})}), 1); }},
      {"zeros and sums",
       {{3, 2}, {3, 2}},
       [](Inputs x) {
         return stacked(add_n({listed(x[0]), zeros_like(listed(x[0])), listed(x[1])}));
       }},
      {"pop of lists",
       {{3, 2}, {1, 2}},
       [](Inputs x) {
         const Output rest = pop(pushed({listed(x[0]), listed(x[1])}), DType::Variant).output(0);
         return stacked(pop(rest, DType::Variant).output(1));
       }},
      {"get and set of lists",
       {{3, 2}, {1, 2}, {2, 2}},
       [](Inputs x) {
         const Output outer = pushed({listed(x[0]), listed(x[1]), listed(x[1])});
         return stacked(item(resized(with_item(outer, 0, listed(x[2])), 2), 0, DType::Variant));
       }},
      {"optional",
       {{3, 2}, {4}, {2}},
       [](Inputs x) {
         const Output optional = apply_op("OptionalFromValue", {listed(x[0]), x[1], x[2], 7});
         const Operation parts = add_node("OptionalGetValue", {optional},
                                          {{"output_types", optional.node().input_types},
                                           {"output_shapes", std::vector(4, Shape::unknown())}});
         return stacked(parts.output(0)) + parts.output(2);
       }},
  };
}

}  // namespace tactor::test
