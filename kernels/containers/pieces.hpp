#pragma once

#include <tactor/kernel.hpp>
#include <tactor/op_context.hpp>

#include <cstdint>
#include <span>

#include "kernels/containers/sequence.hpp"

// Between one tensor and the elements of a list or a TensorArray.
namespace tactor {

/// Throws if one op may not make this many elements: each takes memory, even an empty one.
void require_room_for(int64_t count);

/// The slices along the first axis of `whole`, which share its memory.
Sequence unstack_elements(const Tensor& whole);
/// Runs of rows with these lengths, which share its memory.
Sequence split_elements(const Tensor& whole, std::span<const int64_t> lengths);

/// All that `shape` and the elements that are set say of their one shape. Throws if they differ.
Shape common_element_shape(const Sequence& elements, Shape shape);

/// Makes output 0 of the elements, along a new first axis. Those that are unset give zeros.
void stack_elements(KernelCall& call, DType dtype, const Sequence& elements, const Shape& shape);

/// Makes output 0 of the elements joined along their first axis, and output 1 of their lengths.
/// The length of one that is unset comes from `shape`, from `lengths`, or from all the others.
void concat_elements(KernelCall& call, DType dtype, const Sequence& elements, const Shape& shape,
                     std::span<const int64_t> lengths = {});

/// A shape without its first axis. Throws for a scalar's.
Shape row_shape(const Shape& shape);

/// For the shape rule of a scatter, given the numbers of two inputs.
void require_row_for_each_index(const OpContext& c, int whole, int indices);

}  // namespace tactor
