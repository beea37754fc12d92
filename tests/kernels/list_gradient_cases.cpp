#include "tests/kernels/gradient_check.hpp"

namespace tactor::test {
namespace {

using Inputs = const std::vector<Output>&;

/// A list op over doubles.
Output on_list(std::string_view op, const std::vector<Input>& inputs, int output = 0) {
  return add_node(op, inputs, {{"element_dtype", DType::Double}}).output(output);
}

Output list_of(const Output& rows) { return on_list("TensorListFromTensor", {rows, -1}); }
Output stacked(const Output& list) { return sin(on_list("TensorListStack", {list, {2}})); }

}  // namespace

std::vector<GradientCase> list_gradient_cases() {
  return {
      {"TensorListPushBack",
       {{2, 2}, {2}},
       [](Inputs x) { return stacked(on_list("TensorListPushBack", {list_of(x[0]), x[1]})); }},
      {"TensorListPopBack",
       {{3, 2}},
       [](Inputs x) {
         const Output rest = on_list("TensorListPopBack", {list_of(x[0]), {2}});
         return stacked(rest) * Output(rest.node(), 1);
       }},
      {"TensorListGetItem",
       {{3, 2}},
       [](Inputs x) {
         const Output list = list_of(x[0]);
         return on_list("TensorListGetItem", {list, 2, {2}}) *
                on_list("TensorListGetItem", {list, 0, {2}});
       }},
      {"TensorListSetItem",
       {{3, 2}, {2}},
       [](Inputs x) { return stacked(on_list("TensorListSetItem", {list_of(x[0]), 1, x[1]})); }},
      {"TensorListResize",
       {{3, 2}},
       [](Inputs x) { return stacked(apply_op("TensorListResize", {list_of(x[0]), 2})); }},
      {"TensorListGather",
       {{3, 2}},
       [](Inputs x) { return sin(on_list("TensorListGather", {list_of(x[0]), {2, 0, 2}, {2}})); }},
      {"TensorListScatter",
       {{2, 2}},
       [](Inputs x) { return stacked(on_list("TensorListScatter", {x[0], {2, 0}, {2}})); }},
      {"TensorListScatterV2",
       {{2, 2}},
       [](Inputs x) { return stacked(on_list("TensorListScatterV2", {x[0], {2, 0}, {2}, 4})); }},
      {"TensorListScatterIntoExistingList",
       {{3, 2}, {2, 2}},
       [](Inputs x) {
         return stacked(
             on_list("TensorListScatterIntoExistingList", {list_of(x[0]), x[1], {2, 0}}));
       }},
      {"TensorListSplit and TensorListConcat",
       {{3, 2}},
       [](Inputs x) {
         return sin(on_list("TensorListConcat", {on_list("TensorListSplit", {x[0], -1, {1, 2}})}));
       }},
      {"TensorListConcatV2",
       {{3, 2}},
       [](Inputs x) { return sin(on_list("TensorListConcatV2", {list_of(x[0]), {2}, Dims()})); }},
      {"OptionalFromValue and OptionalGetValue",
       {{2}, {2}},
       [](Inputs x) {
         const Operation parts =
             add_node("OptionalGetValue", {apply_op("OptionalFromValue", {x[0], x[1]})},
                      {{"output_types", std::vector(2, DType::Double)},
                       {"output_shapes", std::vector(2, Shape{2})}});
         return sin(parts.output(0)) * parts.output(1);
       }},
  };
}

}  // namespace tactor::test
