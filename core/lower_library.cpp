#include <algorithm>

#include "core/check.hpp"
#include "core/lower_body.hpp"
#include "core/postorder.hpp"

namespace tactor::lowering {

Bodies::Bodies(const OpRegistry& ops, const FunctionLibrary& own, const FunctionLibrary* earlier)
    : ops_(&ops), libraries_{&own} {
  if (earlier != nullptr) libraries_.push_back(earlier);
}

bool Bodies::is_call(const NodeDef& node) const {
  return (is_functional(node.op) || find(node.op) != nullptr) && ops_->find(node.op) == nullptr;
}

const FunctionDef* Bodies::find(std::string_view name) const {
  for (const FunctionLibrary* library : libraries_) {
    const auto entry = library->functions.find(name);
    if (entry != library->functions.end()) return &entry->second;
  }
  return nullptr;
}

const std::string* Bodies::gradient_of(std::string_view name) const {
  for (const FunctionLibrary* library : libraries_) {
    const auto entry = library->gradients.find(name);
    if (entry != library->gradients.end()) return &entry->second;
  }
  return nullptr;
}

void Bodies::prepare(const NodeDef& call) {
  std::unordered_map<const FunctionDef*, std::string_view> names;
  const auto add_callees = [&](const NodeDef& node, const auto& add) {
    if (!is_call(node)) return;
    try {
      for (const std::string_view name : callees(node, *this)) {
        const FunctionDef* function = find(name);
        if (function == nullptr || prepared_.contains(function)) continue;
        names.emplace(function, name);
        add(function);
      }
    } catch (const Error&) {
      return;  // read_call reports it, if the node is needed.
    }
  };
  std::vector<const FunctionDef*> roots;
  add_callees(call, [&](const FunctionDef* function) { roots.push_back(function); });
  const auto needs = [&](const FunctionDef* function, const auto& add) {
    for (const NodeDef& node : function->nodes) add_callees(node, add);
  };
  // Callees come first, so `get` misses one only where calls form a cycle.
  for (const FunctionDef* function : postorder(roots, needs, [](const FunctionDef*) {})) {
    try {
      prepared_.emplace(function, make_body(*function, *this));
    } catch (const CalleeError& error) {
      prepared_.emplace(function, Error(error));
    } catch (const Error& error) {
      prepared_.emplace(function, error.within(fmt::format("function '{}'", names.at(function))));
    }
  }
}

const Body& Bodies::get(std::string_view name) const {
  const FunctionDef* function = find(name);
  if (function == nullptr) fail(Code::NotFound, "the graph has no function '{}'", name);
  const auto entry = prepared_.find(function);
  if (entry == prepared_.end()) {
    fail(Code::Unimplemented, "function '{}' is recursive, which is not supported", name);
  }
  if (const auto* error = std::get_if<Error>(&entry->second)) throw CalleeError(*error);
  return std::get<Body>(entry->second);
}

}  // namespace tactor::lowering
