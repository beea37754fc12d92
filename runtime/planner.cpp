#include "runtime/planner.hpp"

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include <algorithm>
#include <map>

#include "core/check.hpp"
#include "core/specialization.hpp"

namespace tactor {
namespace {

/// Throws one error that lists every op that is missing, and every node that is malformed.
void check_runnable(const std::vector<const Node*>& nodes) {
  std::map<std::string, std::vector<const Node*>> broken;
  for (const Node* node : nodes) {
    if (node->problem) broken[node->op_name + ": " + node->problem->what()].push_back(node);
  }
  if (broken.empty()) return;
  std::string lines;
  for (const auto& [reason, alike] : broken) {
    lines += fmt::format("\n  {}: {}", alike[0]->label(), alike[0]->problem->what());
    if (alike.size() > 1) lines += fmt::format(" (and {} more like it)", alike.size() - 1);
  }
  fail(broken.begin()->second[0]->problem->code(), "the step needs nodes that cannot run:{}",
       lines);
}

class Planner {
 public:
  Planner(const StepEnds& ends, bool optimize, StateScope& scope)
      : ends_(&ends), optimize_(optimize), scope_(&scope) {
    for (int i = 0; i < std::ssize(ends.feeds); ++i) {
      const Output& feed = ends.feeds[i];
      require(feed.dtype() != DType::Resource, "cannot feed '{}': it is a variable's handle",
              feed.name());
      require(feeds_.emplace(key(feed), i).second, "'{}' is fed twice", feed.name());
    }
  }

  Plan make() && {
    const std::vector<const Node*> needed = prune();
    check_runnable(needed);
    check_fed(needed);
    plan_.feeds = ends_->feeds;
    plan_.fetches = ends_->fetches;
    for (int i = 0; i < std::ssize(ends_->fetches); ++i) {
      route(ends_->fetches[i], Route::kFetch, i);
    }
    for (const Node* node : needed) {
      if (!is_preset(*node)) wire(*node);
    }
    for (int i = 0; i < std::ssize(plan_.nodes); ++i) {
      PlanNode& planned = plan_.nodes[i];
      planned.presets.resize(planned.node->inputs.size());
      mark_last_uses(planned.routes);
      if (planned.data_tokens + planned.control_tokens > 0) continue;
      planned.control_tokens = 1;
      plan_.entry_routes.push_back({.target = i});
    }
    mark_last_uses(plan_.entry_routes);
    return std::move(plan_);
  }

 private:
  using Key = std::pair<const Node*, int>;

  static Key key(const Output& output) { return {&output.node(), output.index()}; }
  bool is_fed(const Output& output) const { return feeds_.contains(key(output)); }

  /// Waiting for a placeholder means waiting for its feed, which is there from the start.
  bool is_fed_placeholder(const Node& node) const {
    return node.op != nullptr && node.op->traits.needs_feed && is_fed({node, 0});
  }

  bool is_preset(const Node& node) const {
    return optimize_ && node.op->traits.constant && node.control_inputs.empty();
  }

  /// The nodes that the fetches and targets need, in the graph's order.
  std::vector<const Node*> prune() const {
    std::vector<const Node*> needed;
    boost::unordered_flat_set<const Node*> seen;
    const auto need = [&](const Node& node) {
      if (!is_fed_placeholder(node) && seen.insert(&node).second) needed.push_back(&node);
    };
    const auto need_value = [&](const Output& output) {
      if (!is_fed(output)) need(output.node());
    };
    std::ranges::for_each(ends_->fetches, need_value);
    for (const Operation& target : ends_->targets) need(target.node());
    for (size_t next = 0; next < needed.size();) {
      const Node& node = *needed[next++];
      std::ranges::for_each(node.inputs, need_value);
      for (const Node* control : node.control_inputs) need(*control);
    }
    std::ranges::sort(needed, {}, &Node::id);
    return needed;
  }

  static void check_fed(const std::vector<const Node*>& nodes) {
    std::string missing;
    for (const Node* node : nodes) {
      if (!node->op->traits.needs_feed) continue;
      missing += fmt::format("{}{} ({} {})", missing.empty() ? "" : ", ", node->label(),
                             node->outputs[0].dtype, node->outputs[0].shape);
    }
    require(missing.empty(), "the step needs a feed for {}", missing);
  }

  int index_of(const Node& node) {
    const auto [entry, is_new] = indices_.try_emplace(&node, plan_.nodes.size());
    if (is_new) plan_.nodes.push_back({.node = &node});
    return entry->second;
  }

  void route(const Output& from, int target, int slot) {
    if (const auto feed = feeds_.find(key(from)); feed != feeds_.end()) {
      plan_.entry_routes.push_back({feed->second, target, slot});
    } else {
      const int source = index_of(from.node());
      plan_.nodes[source].routes.push_back({from.index(), target, slot});
    }
  }

  Tensor evaluate(const Node& constant) const {
    Tensor value;
    try {
      Specialization(constant, {}).run({}, {&value, 1}, {.scope = scope_});
    } catch (const Error& error) {
      throw error.within(constant.label());
    }
    return value;
  }

  void wire(const Node& node) {
    const int target = index_of(node);
    plan_.nodes[target].presets.resize(node.inputs.size());
    for (int slot = 0; slot < std::ssize(node.inputs); ++slot) {
      const Output& input = node.inputs[slot];
      // A Merge goes by the tokens that it gets.
      if (!is_fed(input) && is_preset(input.node()) && !node.op->traits.merges) {
        plan_.nodes[target].presets[slot] = evaluate(input.node());
      } else {
        route(input, target, slot);
        ++plan_.nodes[target].data_tokens;
      }
    }
    for (const Node* control : node.control_inputs) {
      if (is_fed_placeholder(*control) || is_preset(*control)) continue;
      const int source = index_of(*control);
      plan_.nodes[source].routes.push_back({.target = target});
      ++plan_.nodes[target].control_tokens;
    }
  }

  static void mark_last_uses(std::vector<Route>& routes) {
    boost::unordered_flat_set<int> used_later;
    for (auto route = routes.rbegin(); route != routes.rend(); ++route) {
      route->is_last_use = used_later.insert(route->output).second;
    }
  }

  const StepEnds* ends_;
  bool optimize_;
  StateScope* scope_;
  boost::unordered_flat_map<Key, int> feeds_;
  boost::unordered_flat_map<const Node*, int> indices_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const StepEnds& ends, bool optimize, StateScope& scope) {
  return Planner(ends, optimize, scope).make();
}

}  // namespace tactor
