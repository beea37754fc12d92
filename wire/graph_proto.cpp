#include "wire/graph_proto.hpp"

#include <tactor/graph_io.hpp>

#include "core/check.hpp"
#include "wire/message.hpp"

namespace tactor::wire {
namespace {

template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

/// Calls `action`, and names the node and the attribute in what it throws.
template <class Action>
void about_attr(std::string_view op, std::string_view node, std::string_view attr,
                const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    throw error.within(fmt::format("{} '{}': attribute {}", op, node, attr));
  }
}

template <class Action>
void about_function(std::string_view name, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    throw error.within(fmt::format("function '{}'", name));
  }
}

void check_expansion(const Repeated<proto::NodeDef>& nodes, double& total) {
  for (const proto::NodeDef& node : nodes) {
    for (const proto::Attr& attr : node.attr()) {
      about_attr(node.op(), node.name(), attr.key(), [&] {
        total += implied_bytes(attr.value());
        if (total <= kMaxExpandedBytes) return;
        fail(Code::ResourceExhausted,
             "the graph's constants of one repeated value expand to {:.0f} bytes, past the limit "
             "of {}: use a Fill op",
             total, kMaxExpandedBytes);
      });
    }
  }
}

std::vector<NodeDef> decode_nodes(const Repeated<proto::NodeDef>& messages) {
  std::vector<NodeDef> nodes;
  nodes.reserve(messages.size());
  for (const proto::NodeDef& from : messages) {
    NodeDef node{from.name(), from.op(), {from.input().begin(), from.input().end()}, from.device()};
    for (const proto::Attr& attr : from.attr()) {
      about_attr(node.op, node.name, attr.key(),
                 [&] { node.attrs.insert_or_assign(attr.key(), decode_attr(attr.value())); });
    }
    nodes.push_back(std::move(node));
  }
  return nodes;
}

/// `size` counts the bytes of all the graph's attributes so far.
void encode_nodes(const std::vector<NodeDef>& nodes, Repeated<proto::NodeDef>& messages,
                  size_t& size) {
  for (const NodeDef& node : nodes) {
    proto::NodeDef& to = *messages.Add();
    to.set_name(node.name);
    to.set_op(node.op);
    to.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
    to.set_device(node.device);
    for (const auto& attr : node.attrs) {
      about_attr(node.op, node.name, attr.first, [&] {
        proto::Attr& pair = *to.add_attr();
        pair.set_key(attr.first);
        *pair.mutable_value() = encode_attr(attr.second);
        // Stop before copying the rest of a graph that is too large.
        check_message_size(size += pair.ByteSizeLong());
      });
    }
  }
}

std::vector<FunctionDef::Argument> decode_arguments(const Repeated<proto::Signature::Arg>& from) {
  std::vector<FunctionDef::Argument> arguments;
  for (proto::Signature::Arg rest : from) {
    FunctionDef::Argument& argument = arguments.emplace_back();
    argument.name = rest.name();
    rest.clear_name();
    if (is_dtype(rest.type())) {
      argument.dtype = static_cast<DType>(rest.type());
      rest.clear_type();
    }
    argument.rest = to_binary(rest);
  }
  return arguments;
}

void encode_arguments(const std::vector<FunctionDef::Argument>& arguments,
                      Repeated<proto::Signature::Arg>& messages) {
  for (const FunctionDef::Argument& argument : arguments) {
    proto::Signature::Arg& to = *messages.Add();
    to = from_rest<proto::Signature::Arg>(argument.rest);
    to.set_name(argument.name);
    if (argument.dtype != DType::Invalid) to.set_type(encode(argument.dtype));
  }
}

FunctionDef decode_function(const proto::Function& message) {
  FunctionDef function{.inputs = decode_arguments(message.signature().input_arg()),
                       .outputs = decode_arguments(message.signature().output_arg()),
                       .nodes = decode_nodes(message.node_def()),
                       .is_stateful = message.signature().is_stateful()};
  for (const auto& pair : message.ret()) function.results[pair.key()] = pair.value();
  for (const auto& pair : message.control_ret())
    function.control_results[pair.key()] = pair.value();

  proto::Function rest;
  *rest.mutable_attr() = message.attr();
  *rest.mutable_arg_attr() = message.arg_attr();
  *rest.mutable_resource_arg_unique_id() = message.resource_arg_unique_id();
  proto::Signature& signature = *rest.mutable_signature();
  signature = message.signature();
  signature.clear_name();
  signature.clear_input_arg();
  signature.clear_output_arg();
  signature.clear_is_stateful();
  function.rest = to_binary(rest);
  return function;
}

void encode_results(const std::map<std::string, std::string>& results,
                    Repeated<proto::Function::Result>& messages) {
  for (const auto& [key, value] : results) {
    proto::Function::Result& to = *messages.Add();
    to.set_key(key);
    to.set_value(value);
  }
}

proto::Function encode_function(const std::string& name, const FunctionDef& function,
                                size_t& size) {
  auto message = from_rest<proto::Function>(function.rest);
  proto::Signature& signature = *message.mutable_signature();
  signature.set_name(name);
  signature.set_is_stateful(function.is_stateful);
  encode_arguments(function.inputs, *signature.mutable_input_arg());
  encode_arguments(function.outputs, *signature.mutable_output_arg());
  encode_nodes(function.nodes, *message.mutable_node_def(), size);
  encode_results(function.results, *message.mutable_ret());
  encode_results(function.control_results, *message.mutable_control_ret());
  // TensorFlow wants them in the signature too, where a function from a file has them already.
  if (signature.control_output().empty()) {
    for (const auto& pair : function.control_results) signature.add_control_output(pair.first);
  }
  return message;
}

FunctionLibrary decode_library(const proto::Library& message) {
  FunctionLibrary library;
  for (const proto::Function& function : message.function()) {
    const std::string& name = function.signature().name();
    about_function(name, [&] { library.functions[name] = decode_function(function); });
  }
  for (const auto& pair : message.gradient()) {
    library.gradients[pair.function_name()] = pair.gradient_func();
  }
  for (const auto& pair : message.registered_gradients()) {
    library.registered_gradients.emplace(pair.gradient_func(), pair.registered_op_type());
  }
  return library;
}

proto::Library encode_library(const FunctionLibrary& library, size_t& size) {
  proto::Library message;
  for (const auto& pair : library.functions) {
    about_function(pair.first, [&] {
      *message.add_function() = encode_function(pair.first, pair.second, size);
    });
  }
  for (const auto& [function, gradient] : library.gradients) {
    proto::Library::Gradient& to = *message.add_gradient();
    to.set_function_name(function);
    to.set_gradient_func(gradient);
  }
  for (const auto& [gradient, op] : library.registered_gradients) {
    proto::Library::OpGradient& to = *message.add_registered_gradients();
    to.set_gradient_func(gradient);
    to.set_registered_op_type(op);
  }
  return message;
}

}  // namespace

GraphDef decode_graph(const proto::GraphDef& message) {
  double expanded = 0;
  check_expansion(message.node(), expanded);
  for (const proto::Function& function : message.library().function()) {
    about_function(function.signature().name(),
                   [&] { check_expansion(function.node_def(), expanded); });
  }
  return {.nodes = decode_nodes(message.node()),
          .producer = message.versions().producer(),
          .library = decode_library(message.library())};
}

proto::GraphDef encode_graph(const GraphDef& graph) {
  proto::GraphDef message;
  size_t size = 0;
  encode_nodes(graph.nodes, *message.mutable_node(), size);
  proto::Library library = encode_library(graph.library, size);
  if (library.ByteSizeLong() > 0) *message.mutable_library() = std::move(library);
  message.mutable_versions()->set_producer(graph.producer);
  return message;
}

}  // namespace tactor::wire
