#include "kernels/containers/container.hpp"

#include <algorithm>

#include "kernels/op.hpp"

namespace tactor {

void throw_wrong_object(const Tensor& tensor, std::string_view wanted) {
  std::string actual = fmt::format("another kind of {}", tensor.dtype());
  if (const auto* container = dynamic_cast<const Container*>(tensor.object())) {
    actual = container->kind();
  } else if (const auto* variable = dynamic_cast<const VariableHandle*>(tensor.object())) {
    actual = fmt::format("the handle of variable '{}'", variable->name());
  }
  fail(Code::InvalidArgument, "it needs {}, but got {}", wanted, actual);
}

Tensor zero_element(DType dtype, const Shape& shape) {
  require(dtype != DType::Resource, "the element is unset, and a handle has no zero");
  if (dtype == DType::Variant) return to_variant(Blank());
  require(shape.is_known(), "the element is unset, and its shape is known only as {}", shape);
  return Tensor::zeros(dtype, shape);
}

void require_element_type(DType wanted, DType actual) {
  require(wanted == actual, "the op is for elements of {}, but these are {}", wanted, actual);
}

Shape merged_element_shape(const Shape& a, const Shape& b) {
  std::optional<Shape> merged = merge_shapes(a, b);
  require(merged.has_value(), "element shapes differ: {} and {}", a, b);
  return *std::move(merged);
}

Shape to_element_shape(const Tensor& sizes) {
  if (sizes.rank() == 1) return to_dims(sizes);
  require(sizes.rank() == 0 && to_dims(sizes)[0] == Shape::kUnknown,
          "element_shape must be a vector or -1, but is {}", sizes);
  return Shape::unknown();
}

Shape given_element_shape(const OpContext& c, int input) {
  if (const Tensor* constant = c.constant(input)) return to_element_shape(*constant);
  // A constant of the graph may still be fed, so it only tells that the value is worth reading.
  const std::vector<Output>& sources = c.node().inputs;
  if (input < std::ssize(sources) && sources[input].info().value) {
    if (const Tensor* value = c.value(input)) return to_element_shape(*value);
  }
  if (c.shape(input).rank() != 1) return Shape::unknown();
  const Shape& partial = c.partial_sizes(input);
  return partial.has_rank() ? partial : Shape::unknown(c.shape(input)[0]);
}

void set_content_shape(OpContext& c, int output, const Shape& shape) {
  if (c.output_dtype(output) == DType::Variant) return c.set_shape(output, {});
  // In a graph, a variable's handle shows the variable's shape.
  if (c.output_dtype(output) == DType::Resource) return c.set_shape(output, Shape::unknown());
  if (shape.size() != 0) return c.set_shape(output, shape);
  // An op whose outputs are known to be empty is not run, and so would check nothing.
  Dims sizes = shape.dims();
  *std::ranges::find(sizes, 0) = Shape::kUnknown;
  c.set_shape(output, sizes);
}

}  // namespace tactor
