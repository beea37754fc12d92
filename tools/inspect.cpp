#include <tactor/op_registry.hpp>

#include <fmt/format.h>

#include <map>
#include <string>
#include <vector>

#include "commands.hpp"
#include "terminal.hpp"

namespace tactor::cli {
namespace {

using Lines = std::vector<std::string>;

void print_section(std::string_view title, const Lines& lines, std::string_view note = {}) {
  print_line(fmt::format("{}: {}{}", title, lines.size(), note));
  for (const std::string& line : lines) print_line("  " + line);
}

std::string describe(DType dtype, const Shape& shape) {
  return fmt::format("{} {}", to_string(dtype), to_string(shape));
}

Lines list_inputs(const std::vector<Operation>& operations) {
  Lines lines;
  for (const Operation& operation : operations) {
    const Node& node = operation.node();
    const bool is_optional = node.op_name == "PlaceholderWithDefault";
    if (node.op == nullptr || !(node.op->traits.needs_feed || is_optional)) continue;
    const TensorInfo& info = node.outputs.front();
    lines.push_back(fmt::format("{}: {}{}", node.name, describe(info.dtype, info.shape),
                                is_optional ? " (optional)" : ""));
  }
  return lines;
}

Lines list_outputs(const std::vector<Operation>& operations) {
  std::vector<bool> consumed(operations.size());
  for (const Operation& operation : operations) {
    for (const Output& input : operation.node().inputs) consumed[input.node().id] = true;
    for (const Node* control : operation.node().control_inputs) consumed[control->id] = true;
  }
  Lines lines;
  for (const Operation& operation : operations) {
    const Node& node = operation.node();
    if (consumed[node.id]) continue;
    std::string line = node.name + ":";
    for (const TensorInfo& info : node.outputs) {
      line += (&info == node.outputs.data() ? " " : ", ") + describe(info.dtype, info.shape);
    }
    lines.push_back(fmt::format("{} ({})", line, node.op_name));
  }
  return lines;
}

void print_variables(const Graph& graph) {
  Lines lines;
  // Doubles, since a file can declare sizes whose sum overflows.
  double elements = 0;
  double bytes = 0;
  bool exact = true;
  for (const Variable& variable : graph.variables()) {
    lines.push_back(
        fmt::format("{}: {}", variable.name(), describe(variable.dtype(), variable.shape())));
    const bool has_size = variable.shape().is_known();
    const bool has_bytes =
        has_size && (kValues - TypeSet{DType::String}).contains(variable.dtype());
    const auto size = static_cast<double>(variable.shape().size());
    if (has_size) elements += size;
    if (has_bytes) bytes += size * static_cast<double>(size_of(variable.dtype()));
    exact &= has_bytes;
  }
  const std::string total =
      fmt::format(" ({}{:.0f} elements, {:.0f} bytes)", exact ? "" : "at least ", elements, bytes);
  print_section("variables", lines, lines.empty() ? "" : total);
}

void print_ops(const Graph& graph) {
  std::map<std::string_view, std::vector<const Node*>> by_op;
  for (const Operation& operation : graph.operations()) {
    by_op[operation.node().op_name].push_back(&operation.node());
  }
  Lines counts;
  Lines unsupported;
  Lines unusable;
  for (const auto& [op, nodes] : by_op) {
    counts.push_back(fmt::format("{}: {}", op, nodes.size()));
    if (graph.ops().find(op) == nullptr) {
      const std::string more =
          nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
      unsupported.push_back(fmt::format("{}: '{}'{}", op, nodes.front()->name, more));
      continue;
    }
    for (const Node* node : nodes) {
      if (node->problem) unusable.emplace_back(node->problem->within(node->label()).what());
    }
  }
  print_section("ops", counts);
  print_section("unsupported ops", unsupported);
  print_section("unusable nodes", unusable);
}

}  // namespace

void inspect(const std::string& model) {
  const Graph graph = load_model(model);
  const std::vector<Operation> operations = graph.operations();
  print_line(fmt::format("nodes: {}", operations.size()));
  print_section("inputs", list_inputs(operations));
  print_section("outputs", list_outputs(operations));
  print_variables(graph);
  print_ops(graph);
}

}  // namespace tactor::cli
