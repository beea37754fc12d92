#pragma once

#include <tactor/node.hpp>

#include <optional>
#include <vector>

namespace tactor {

/// The outputs of a stateless node, if what is known of its inputs decides them and they are quick
/// to compute. A node that would fail is left for a run to report.
std::optional<std::vector<Tensor>> try_to_evaluate(const Node& node,
                                                   const std::vector<TensorInfo>& inputs);

}  // namespace tactor
