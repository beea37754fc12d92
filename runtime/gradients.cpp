#include <tactor/gradients.hpp>

#include <tactor/op_registry.hpp>
#include <tactor/ops.hpp>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "core/check.hpp"

namespace tactor {
namespace {

bool carries_gradient(const Output& tensor) {
  const TensorInfo& info = tensor.info();
  return info.dtype == DType::Invalid ||
         kInexact.contains(info.dtype == DType::Resource ? info.held_dtype : info.dtype);
}

/// Reverse-mode differentiation over the nodes between some ys and some xs.
class Backpropagation {
 public:
  Backpropagation(const std::vector<Output>& ys, const std::vector<Source>& xs) {
    for (const Source& x : xs) sources_.insert(key(x.output));
    std::vector<const Node*> upstream;
    std::unordered_set<const Node*> seen;
    const auto visit = [&](const Output& tensor) {
      if (seen.insert(&tensor.node()).second) upstream.push_back(&tensor.node());
    };
    std::ranges::for_each(ys, visit);
    for (size_t next = 0; next < upstream.size();)
      std::ranges::for_each(upstream[next++]->inputs, visit);
    // A node's inputs stand before it in its graph, unless it cannot run.
    std::ranges::sort(upstream, {}, &Node::id);
    for (const Node* node : upstream) {
      const auto matters = [this](const Output& input) { return depends_on_source(input); };
      if (node->op != nullptr && std::ranges::none_of(node->inputs, matters)) continue;
      if (node->op == nullptr && !reaches_source(*node)) continue;
      between_.push_back(node);
      dependent_.insert(node);
    }
  }

  void add(const Output& tensor, const Output& gradient) {
    if (gradient && depends_on_source(tensor)) terms_[key(tensor)].push_back(gradient);
  }

  void run(Graph& graph) {
    for (auto node = between_.rbegin(); node != between_.rend(); ++node) {
      try {
        differentiate(graph, **node);
      } catch (const Error& error) {
        throw error.within("the gradient of " + (*node)->label());
      }
    }
  }

  Output total(const Output& tensor) {
    const auto entry = terms_.find(key(tensor));
    if (entry == terms_.end()) return {};
    entry->second = {add_n(entry->second)};
    return entry->second[0];
  }

 private:
  using Key = std::pair<int, int>;
  static Key key(const Output& tensor) { return {tensor.node().id, tensor.index()}; }

  bool depends_on_source(const Output& tensor) const {
    return carries_gradient(tensor) &&
           (sources_.contains(key(tensor)) || dependent_.contains(&tensor.node()));
  }

  bool reaches_source(const Node& start) const {
    std::vector<const Node*> open{&start};
    std::unordered_set<const Node*> seen;
    while (!open.empty()) {
      const Node* node = open.back();
      open.pop_back();
      for (const Output& input : node->inputs) {
        if (sources_.contains(key(input))) return true;
        if (seen.insert(&input.node()).second) open.push_back(&input.node());
      }
    }
    return false;
  }

  void differentiate(Graph& graph, const Node& node) {
    const auto first = terms_.lower_bound({node.id, 0});
    if (first == terms_.end() || first->first.first != node.id) return;
    if (node.problem) throw Error(*node.problem);
    if (!node.op->gradient) fail(Code::Unimplemented, "the op has no gradient");
    const BuildScope scope = graph.name_scope(node.op_name + "_grad");
    std::vector<Output> output_gradients;
    for (const Output& output : Operation(node).outputs())
      output_gradients.push_back(total(output));
    std::vector<bool> wanted;
    for (const Output& input : node.inputs) wanted.push_back(depends_on_source(input));
    GradientContext context(node, std::move(output_gradients), std::move(wanted));
    node.op->gradient(context);
    for (size_t i = 0; i < node.inputs.size(); ++i)
      add(node.inputs[i], context.input_gradients()[i]);
  }

  std::set<Key> sources_;
  std::vector<const Node*> between_;
  std::unordered_set<const Node*> dependent_;
  std::map<Key, std::vector<Output>> terms_;
};

}  // namespace

std::vector<Output> gradients(const std::vector<Output>& ys, const std::vector<Source>& xs,
                              const std::vector<Output>& grad_ys) {
  require(!ys.empty(), "gradients: there are no ys");
  require(grad_ys.empty() || grad_ys.size() == ys.size(), "gradients: {} ys, but {} grad_ys",
          ys.size(), grad_ys.size());
  Graph graph = ys[0].graph();
  const auto check_member = [&](const Output& tensor) {
    require(graph.contains(tensor.node()), "gradients: '{}' belongs to another graph",
            tensor.name());
  };
  std::ranges::for_each(ys, check_member);
  std::ranges::for_each(xs, check_member, &Source::output);
  std::ranges::for_each(grad_ys, check_member);
  const BuildScope scope = graph.name_scope("gradients");
  Backpropagation backpropagation(ys, xs);
  for (size_t i = 0; i < ys.size(); ++i) {
    const Output& y = ys[i];
    require(kInexact.contains(y.dtype()), "gradients: '{}' is {}, which has no gradient", y.name(),
            y.dtype());
    const Output weight = grad_ys.empty() ? ones_like(y) : grad_ys[i];
    require(weight.dtype() == y.dtype() && weight.shape().is_compatible(y.shape()),
            "gradients: '{}' is {} {}, but its grad_y is {} {}", y.name(), y.dtype(), y.shape(),
            weight.dtype(), weight.shape());
    backpropagation.add(y, weight);
  }
  backpropagation.run(graph);
  std::vector<Output> results;
  results.reserve(xs.size());
  for (const Source& x : xs) results.push_back(backpropagation.total(x.output));
  return results;
}

}  // namespace tactor
