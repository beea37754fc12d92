#pragma once

#include <tactor/graph_def.hpp>

#include <tactor_graph.pb.h>

#include "wire/tensor_proto.hpp"

// Attributes, to and from their messages.
namespace tactor::wire {

/// What no other alternative can hold becomes an OpaqueAttr.
AttrValue decode_attr(const proto::AttrValue& message);
proto::AttrValue encode_attr(const AttrValue& value);

/// The sum over the tensors in `message`.
double implied_bytes(const proto::AttrValue& message);

}  // namespace tactor::wire
