#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace tactor {

/// `roots` and all that they need, each after what it needs. `needs(item, add)` calls `add` for
/// each of those, and `on_cycle(item)` is called for an item that needs itself. No recursion, so a
/// chain may be of any length.
template <class Item, class Needs, class OnCycle>
std::vector<Item> postorder(const std::vector<Item>& roots, Needs needs, OnCycle on_cycle) {
  struct Visit {
    Item item;
    bool is_return;
  };
  std::vector<Item> order;
  std::vector<Visit> stack;
  boost::unordered_flat_map<Item, bool> is_done;
  for (auto root = roots.rbegin(); root != roots.rend(); ++root) stack.push_back({*root, false});
  while (!stack.empty()) {
    const Visit visit = stack.back();
    stack.pop_back();
    const auto [entry, is_new] = is_done.try_emplace(visit.item, false);
    if (visit.is_return) {
      entry->second = true;
      order.push_back(visit.item);
    } else if (is_new) {
      stack.push_back({visit.item, true});
      const auto first = static_cast<std::ptrdiff_t>(stack.size());
      needs(visit.item, [&](Item needed) { stack.push_back({needed, false}); });
      std::reverse(stack.begin() + first, stack.end());
    } else if (!entry->second) {
      on_cycle(visit.item);
    }
  }
  return order;
}

}  // namespace tactor
