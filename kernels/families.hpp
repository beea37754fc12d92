#pragma once

#include <tactor/op_registry.hpp>

namespace tactor {

/// Adds every built-in op, a family at a time.
void register_builtin_ops(OpRegistry& ops);

void register_source_ops(OpRegistry& ops);
void register_identity_ops(OpRegistry& ops);
void register_control_flow_ops(OpRegistry& ops);
void register_loop_ops(OpRegistry& ops);
void register_check_ops(OpRegistry& ops);

void register_variable_ops(OpRegistry& ops);
void register_mutex_ops(OpRegistry& ops);
void register_optimizer_ops(OpRegistry& ops);

void register_arithmetic_ops(OpRegistry& ops);
void register_division_ops(OpRegistry& ops);
void register_transcendental_ops(OpRegistry& ops);
void register_comparison_ops(OpRegistry& ops);
void register_conversion_ops(OpRegistry& ops);
void register_activation_ops(OpRegistry& ops);

void register_reduction_ops(OpRegistry& ops);
void register_selection_ops(OpRegistry& ops);
void register_cumulative_ops(OpRegistry& ops);
void register_segment_ops(OpRegistry& ops);

void register_shape_ops(OpRegistry& ops);
void register_fill_ops(OpRegistry& ops);
void register_join_ops(OpRegistry& ops);
void register_slice_ops(OpRegistry& ops);
void register_rearrange_ops(OpRegistry& ops);
void register_gather_ops(OpRegistry& ops);
void register_scatter_ops(OpRegistry& ops);
void register_search_ops(OpRegistry& ops);

void register_matmul_ops(OpRegistry& ops);
void register_linear_algebra_ops(OpRegistry& ops);

void register_bias_ops(OpRegistry& ops);
void register_softmax_ops(OpRegistry& ops);
void register_convolution_ops(OpRegistry& ops);
void register_pooling_ops(OpRegistry& ops);
void register_batch_norm_ops(OpRegistry& ops);

void register_random_ops(OpRegistry& ops);

void register_list_ops(OpRegistry& ops);
void register_list_conversion_ops(OpRegistry& ops);
void register_optional_ops(OpRegistry& ops);
void register_tensor_array_ops(OpRegistry& ops);
void register_stack_ops(OpRegistry& ops);

}  // namespace tactor
