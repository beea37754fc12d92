#pragma once

#include <tactor/op_context.hpp>

// The gradient of a list is a list of the same length, in which an unset element counts as zeros.
namespace tactor {

void list_push_back_gradient(GradientContext& g);
void list_pop_back_gradient(GradientContext& g);
void list_get_item_gradient(GradientContext& g);
void list_set_item_gradient(GradientContext& g);
void list_resize_gradient(GradientContext& g);

void list_from_tensor_gradient(GradientContext& g);
void list_stack_gradient(GradientContext& g);
void list_gather_gradient(GradientContext& g);
void list_scatter_gradient(GradientContext& g);
void list_scatter_into_gradient(GradientContext& g);
void list_concat_gradient(GradientContext& g);
void list_split_gradient(GradientContext& g);

}  // namespace tactor
