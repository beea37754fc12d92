#pragma once

#include <tactor/tensor.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace tactor {

/// An attribute that Tactor does not interpret, such as a function or a quantised tensor. It
/// stays a serialised AttrValue message, so that writing the graph loses nothing.
struct OpaqueAttr {
  std::string bytes;
};

/// An empty list in a file has no element type: it is read as an empty list of integers.
using AttrValue =
    std::variant<int64_t, float, bool, std::string, DType, Shape, Tensor, std::vector<int64_t>,
                 std::vector<float>, std::vector<bool>, std::vector<std::string>,
                 std::vector<DType>, std::vector<Shape>, std::vector<Tensor>, OpaqueAttr>;

using Attrs = std::map<std::string, AttrValue, std::less<>>;

std::string to_string(const AttrValue& value);

/// A node as a file holds it, unchecked.
struct NodeDef {
  std::string name;
  std::string op;
  /// "node", "node:1", or "^node" for a control edge.
  std::vector<std::string> inputs;
  std::string device;
  Attrs attrs;
};

/// A graph as a file holds it: nodes in any order, unchecked.
struct GraphDef {
  /// The version of TensorFlow's graph semantics that the ops here follow.
  static constexpr int kProducer = 2129;

  std::vector<NodeDef> nodes;
  int producer = kProducer;
  /// A serialised FunctionDefLibrary message, kept so that writing the graph loses nothing.
  std::string library;
};

}  // namespace tactor
