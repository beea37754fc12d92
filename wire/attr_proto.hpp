#pragma once

#include <tactor/graph_def.hpp>

#include <tactor_graph.pb.h>

#include "core/check.hpp"
#include "wire/message.hpp"
#include "wire/tensor_proto.hpp"

// Attributes, to and from their messages.
namespace tactor::wire {

/// What no other alternative can hold becomes an OpaqueAttr.
AttrValue decode_attr(const proto::AttrValue& message);
proto::AttrValue encode_attr(const AttrValue& value);

/// A message with the fields that were kept, uninterpreted, in a member named `rest`.
template <class Kind>
Kind from_rest(std::string_view rest) {
  Kind message;
  require(parse_binary(rest, message), "its `rest` is not a serialised message");
  return message;
}

/// The sum over the tensors in `message`.
double implied_bytes(const proto::AttrValue& message);

}  // namespace tactor::wire
