#include <tactor/graph_io.hpp>

#include <strings.h>

#include <algorithm>
#include <cctype>

#include "core/check.hpp"
#include "wire/attr_proto.hpp"
#include "wire/file.hpp"
#include "wire/message.hpp"

namespace tactor {
namespace {

namespace proto = wire::proto;

Encoding encoding_of(const std::filesystem::path& path) {
  return strcasecmp(path.extension().c_str(), ".pbtxt") == 0 ? Encoding::Text : Encoding::Binary;
}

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

std::string_view why_not_binary(std::string_view bytes) {
  // Both start with a version number in field 1, where a GraphDef has its nodes.
  if (bytes.starts_with('\x08')) return "it looks like a SavedModel or an ONNX model";
  const auto is_text = [](unsigned char c) { return c >= ' ' || std::isspace(c) != 0; };
  if (std::ranges::all_of(bytes, is_text)) return "it is text, and a text graph is named *.pbtxt";
  return "it is cut short, damaged, or of another kind, such as a MetaGraphDef";
}

proto::GraphDef parse_message(std::string_view bytes, Encoding encoding) {
  require(!bytes.empty(), "not a GraphDef: it is empty");
  proto::GraphDef message;
  if (encoding == Encoding::Text) {
    wire::parse_text(bytes, message);
    return message;
  }
  // Many messages of other kinds parse too, as fields that a GraphDef does not have.
  if (!wire::parse_binary(bytes, message) ||
      (message.node().empty() &&
       !proto::GraphDef::GetReflection()->GetUnknownFields(message).empty())) {
    fail(Code::InvalidArgument, "not a binary GraphDef: {}", why_not_binary(bytes));
  }
  return message;
}

void check_expansion(const proto::GraphDef& message) {
  double total = 0;
  for (const proto::NodeDef& node : message.node()) {
    for (const proto::Attr& attr : node.attr()) {
      about_attr(node.op(), node.name(), attr.key(), [&] {
        total += wire::implied_bytes(attr.value());
        if (total <= kMaxExpandedBytes) return;
        fail(Code::ResourceExhausted,
             "the graph's constants of one repeated value expand to {:.0f} bytes, past the limit "
             "of {}: use a Fill op",
             total, kMaxExpandedBytes);
      });
    }
  }
}

GraphDef decode_graph(const proto::GraphDef& message) {
  check_expansion(message);
  GraphDef graph{.producer = message.versions().producer(),
                 .library = wire::to_binary(message.library())};
  graph.nodes.reserve(message.node_size());
  for (const proto::NodeDef& from : message.node()) {
    NodeDef node{from.name(), from.op(), {from.input().begin(), from.input().end()}, from.device()};
    for (const proto::Attr& attr : from.attr()) {
      about_attr(node.op, node.name, attr.key(),
                 [&] { node.attrs.insert_or_assign(attr.key(), wire::decode_attr(attr.value())); });
    }
    graph.nodes.push_back(std::move(node));
  }
  return graph;
}

proto::GraphDef encode_graph(const GraphDef& graph) {
  proto::GraphDef message;
  size_t size = 0;
  for (const NodeDef& node : graph.nodes) {
    proto::NodeDef& to = *message.add_node();
    to.set_name(node.name);
    to.set_op(node.op);
    to.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
    to.set_device(node.device);
    for (const auto& attr : node.attrs) {
      about_attr(node.op, node.name, attr.first, [&] {
        proto::Attr& pair = *to.add_attr();
        pair.set_key(attr.first);
        *pair.mutable_value() = wire::encode_attr(attr.second);
        // Stop before copying the rest of a graph that is too large.
        wire::check_message_size(size += pair.ByteSizeLong());
      });
    }
  }
  if (!graph.library.empty()) {
    require(wire::parse_binary(graph.library, *message.mutable_library()),
            "the graph's library is not a FunctionDefLibrary message");
  }
  message.mutable_versions()->set_producer(graph.producer);
  return message;
}

}  // namespace

GraphDef parse_graph_def(std::string_view bytes, Encoding encoding) {
  return decode_graph(parse_message(bytes, encoding));
}

std::string serialize_graph_def(const GraphDef& graph, Encoding encoding) {
  const proto::GraphDef message = encode_graph(graph);
  return encoding == Encoding::Text ? wire::to_text(message) : wire::to_binary(message);
}

GraphDef read_graph_def(const std::filesystem::path& path) {
  return wire::about_file(path, [&] {
    // The file's bytes are freed before the tensors are made.
    const proto::GraphDef message = parse_message(wire::read_message_file(path), encoding_of(path));
    return decode_graph(message);
  });
}

void write_graph_def(const std::filesystem::path& path, const GraphDef& graph) {
  wire::replace_file(
      path, wire::about_file(path, [&] { return serialize_graph_def(graph, encoding_of(path)); }));
}

}  // namespace tactor
