#pragma once

#include <tactor/graph_def.hpp>

#include "wire/attr_proto.hpp"

// Graphs and their functions, to and from their messages.
namespace tactor::wire {

GraphDef decode_graph(const proto::GraphDef& message);
proto::GraphDef encode_graph(const GraphDef& graph);

}  // namespace tactor::wire
