#include <tactor/op_registry.hpp>
#include <tactor/session.hpp>

#include "tests/support.hpp"

namespace tactor::test {
namespace {

/// Makes nodes whose types fit their op, and whose shapes, values and attributes mostly do not.
class NodeMaker {
 public:
  Operation make(Graph& graph, const OpDef& op, std::vector<Feed>& feeds) {
    Attrs attrs;
    for (const AttrDef& attr : op.attr_defs) attrs[attr.name] = any_value(attr);
    const int length = between(1, 3);
    Shape shape = any_shape();
    std::vector<Input> inputs;
    for (const ArgDef& arg : op.inputs) {
      if (!arg.count_attr.empty()) attrs[arg.count_attr] = int64_t{length};
      if (arg.is_type_list) attrs[arg.type_attr] = std::vector(length, DType::Float);
      for (int i = 0; i < (arg.is_list() ? length : 1); ++i) {
        if (between(0, 1) == 0) shape = any_shape();
        const Tensor value = any_tensor(type_of(arg, attrs), shape);
        if (arg.access != Access::None) {
          const VariableKind kind =
              arg.dtype == DType::Resource ? VariableKind::Resource : VariableKind::Reference;
          inputs.emplace_back(graph.variable(value, {}, {.kind = kind}).handle());
        } else if (const int known = between(0, 3); known == 3) {
          inputs.emplace_back(graph.constant(value));
        } else {
          const Shape declared =
              known == 2 ? shape : Shape::unknown(known == 1 ? shape.rank() : -1);
          inputs.emplace_back(graph.placeholder(value.dtype(), declared));
          feeds.push_back({inputs.back().output(), value});
        }
      }
    }
    return graph.add(op.name, inputs, attrs);
  }

 private:
  int between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }

  Shape any_shape() {
    constexpr std::array kRanks{0, 0, 1, 1, 1, 2, 2, 3, 4, 4};
    Dims dims(kRanks[between(0, kRanks.size() - 1)]);
    for (int64_t& size : dims) size = between(0, dims.size() == 1 ? 4 : 3);
    return dims;
  }

  Tensor any_tensor(DType dtype, const Shape& shape) {
    if (dtype == DType::String) return Tensor::full<std::string>(shape, "text");
    const bool has_sign = !kUnsigned.contains(dtype) && between(0, 2) == 0;
    return random_tensor(random_, dtype, shape, has_sign ? -3 : 0, between(1, 5));
  }

  static DType type_of(const ArgDef& arg, const Attrs& attrs) {
    if (arg.is_type_list) return DType::Float;
    if (arg.dtype == DType::Invalid) return std::get<DType>(attrs.at(arg.type_attr));
    if (arg.dtype != DType::Resource) return arg.dtype;
    const auto held = attrs.find(attrs.contains("dtype") ? "dtype" : "T");
    return held == attrs.end() ? DType::Float : std::get<DType>(held->second);
  }

  AttrValue any_value(const AttrDef& attr) {
    if (std::holds_alternative<DType>(attr.prototype)) {
      while (true) {
        const auto dtype = static_cast<DType>(between(1, 31));
        if (attr.allowed_types.contains(dtype) && kValues.contains(dtype)) return dtype;
      }
    }
    if (const auto& choices = attr.allowed_strings; !choices.empty()) {
      return choices[between(0, static_cast<int>(choices.size()) - 1)];
    }
    if (attr.has_default && between(0, 1) == 0) return attr.prototype;
    if (std::holds_alternative<bool>(attr.prototype)) return between(0, 1) == 1;
    if (std::holds_alternative<int64_t>(attr.prototype)) return int64_t{between(-3, 4)};
    if (std::holds_alternative<Shape>(attr.prototype)) return any_shape();
    if (std::holds_alternative<std::vector<int64_t>>(attr.prototype)) {
      std::vector<int64_t> list{1, between(0, 3), between(1, 3), 1};
      if (between(0, 3) == 0) list.resize(between(0, 8), between(0, 1));
      return list;
    }
    return attr.prototype;
  }

  std::mt19937 random_{15};
};

}  // namespace

BOOST_AUTO_TEST_CASE(every_op_refuses_odd_inputs_or_gives_the_shapes_it_promised) {
  NodeMaker maker;
  int results = 0;
  for (const OpDef* op : builtin_ops()->all()) {
    if (op->inputs.empty()) continue;
    BOOST_TEST_INFO_SCOPE(op->name);
    Graph graph;
    std::vector<std::pair<Operation, std::vector<Feed>>> nodes;
    for (int round = 0; round < 200; ++round) {
      try {
        std::vector<Feed> feeds;
        const Operation node = maker.make(graph, *op, feeds);
        nodes.emplace_back(node, std::move(feeds));
      } catch (const Error& error) {
        BOOST_TEST((error.code() != Code::Internal), error.what());
      }
    }
    const Session session(graph);
    session.run(graph.initializer());
    for (const auto& [node, feeds] : nodes) {
      try {
        const std::vector<Output> outputs = node.outputs();
        const std::vector<Tensor> values =
            session.run(feeds, {outputs.begin(), outputs.end()}, {node});
        for (size_t i = 0; i < values.size(); ++i, ++results) {
          BOOST_TEST((values[i].dtype() == outputs[i].dtype() &&
                      values[i].shape().is_compatible(outputs[i].shape())),
                     outputs[i].name() << " is " << values[i] << ", not " << outputs[i].shape());
        }
      } catch (const Error& error) {
        BOOST_TEST((error.code() != Code::Internal), error.what());
      }
    }
  }
  BOOST_TEST(results > 10000);
}

}  // namespace tactor::test
