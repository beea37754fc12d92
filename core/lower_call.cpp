#include <algorithm>
#include <array>
#include <unordered_set>

#include "core/check.hpp"
#include "core/lower.hpp"
#include "core/lower_body.hpp"

// What each op that runs functions asks of them.
namespace tactor::lowering {
namespace {

using Form = Call::Form;
using Types = std::vector<DType>;

struct FunctionalOp {
  std::string_view name;
  Form form;
  bool is_stateless;
};

constexpr std::string_view kGradientCall = "SymbolicGradient";
constexpr std::array<FunctionalOp, 9> kFunctionalOps{{
    {"PartitionedCall", Form::Plain, true},
    {"StatefulPartitionedCall", Form::Plain, false},
    {kGradientCall, Form::Plain, true},
    {"StatelessIf", Form::If, true},
    {"If", Form::If, false},
    {"StatelessCase", Form::Case, true},
    {"Case", Form::Case, false},
    {"StatelessWhile", Form::While, true},
    {"While", Form::While, false},
}};

const FunctionalOp* find_functional(std::string_view op) {
  const auto* entry = std::ranges::find(kFunctionalOps, op, &FunctionalOp::name);
  return entry == kFunctionalOps.end() ? nullptr : entry;
}

template <class T>
const T* find_attr(const NodeDef& node, std::string_view name) {
  const auto entry = node.attrs.find(name);
  if (entry == node.attrs.end()) return nullptr;
  const T* value = std::get_if<T>(&entry->second);
  require(value != nullptr, "attribute {} has a value of the wrong kind", name);
  return value;
}

template <class T>
const T& attr(const NodeDef& node, std::string_view name) {
  const T* value = find_attr<T>(node, name);
  require(value != nullptr, "attribute {} is missing", name);
  return *value;
}

Types types_of(const std::vector<FunctionDef::Argument>& arguments) {
  Types types;
  types.reserve(arguments.size());
  for (const FunctionDef::Argument& argument : arguments) types.push_back(argument.dtype);
  return types;
}

/// The types that the node states, or else `otherwise`.
Types stated_types(const NodeDef& node, std::string_view name, Types otherwise) {
  const auto entry = node.attrs.find(name);
  if (entry == node.attrs.end() || !is_functional(node.op)) return otherwise;
  const auto* untyped = std::get_if<std::vector<int64_t>>(&entry->second);
  return untyped != nullptr && untyped->empty() ? Types() : attr<Types>(node, name);
}

void check_types(std::string_view function, const char* verb,
                 const std::vector<FunctionDef::Argument>& arguments, const Types& expected) {
  if (std::ranges::equal(arguments, expected, {}, &FunctionDef::Argument::dtype)) return;
  fail(Code::InvalidArgument, "function '{}' {} {}, but {} is needed", function, verb,
       to_string(types_of(arguments)), to_string(expected));
}

/// Sets the call's inputs, but for a predicate or an index, and its outputs.
void check_signatures(const NodeDef& node, const std::vector<std::string_view>& names, Call& call) {
  const bool is_loop = call.form == Form::While;
  const FunctionDef& first = *call.bodies[0]->def;
  call.inputs = stated_types(node, is_loop ? "T" : "Tin", types_of(first.inputs));
  call.outputs = is_loop ? call.inputs : stated_types(node, "Tout", types_of(first.outputs));
  std::unordered_set<const Body*> checked;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!checked.insert(call.bodies[i]).second && !is_loop) continue;
    const FunctionDef& function = *call.bodies[i]->def;
    check_types(names[i], "takes", function.inputs, call.inputs);
    if (is_loop && i == 0) {
      require(function.outputs.size() == 1, "the condition '{}' has {} results, but must have one",
              names[i], function.outputs.size());
    } else {
      check_types(names[i], "returns", function.outputs, call.outputs);
    }
  }
}

/// TensorFlow's own cond and while_loop set this, and then take nothing but a scalar.
bool promises_scalar_predicate(const NodeDef& node) {
  const bool* promise = find_attr<bool>(node, "_lower_using_switch_merge");
  return promise != nullptr && *promise;
}

void read_selector(const NodeDef& node, Call& call) {
  DType predicate = DType::Bool;
  if (call.form == Form::If) {
    if (const auto* stated = find_attr<DType>(node, "Tcond")) predicate = *stated;
    call.inputs.insert(call.inputs.begin(), predicate);
  } else if (call.form == Form::Case) {
    call.inputs.insert(call.inputs.begin(), DType::Int32);
  } else if (call.form == Form::While) {
    predicate = call.bodies[0]->def->outputs[0].dtype;
    if (const auto* overlap = find_attr<int64_t>(node, "parallel_iterations")) {
      require(*overlap > 0, "parallel_iterations is {}, but must be positive", *overlap);
      call.parallel_iterations = *overlap;
    }
  }
  call.converts_predicate = predicate != DType::Bool || !promises_scalar_predicate(node);
}

}  // namespace

bool is_functional(std::string_view op) { return find_functional(op) != nullptr; }

bool is_stateless_call(std::string_view op) {
  const FunctionalOp* functional = find_functional(op);
  return functional != nullptr && functional->is_stateless;
}

std::vector<std::string_view> callees(const NodeDef& node, const Bodies& bodies) {
  const FunctionalOp* op = find_functional(node.op);
  if (op == nullptr) return {node.op};
  const auto named = [&](std::string_view name) -> std::string_view {
    return attr<FunctionRef>(node, name).name;
  };
  if (op->name == kGradientCall) {
    const std::string* gradient = bodies.gradient_of(named("f"));
    if (gradient != nullptr) return {*gradient};
    fail(Code::Unimplemented, "the graph has no function for the gradient of '{}'", named("f"));
  }
  if (op->form == Form::Plain) return {named("f")};
  if (op->form == Form::If) return {named("then_branch"), named("else_branch")};
  if (op->form == Form::While) return {named("cond"), named("body")};
  std::vector<std::string_view> names;
  for (const FunctionRef& branch : attr<std::vector<FunctionRef>>(node, "branches")) {
    names.emplace_back(branch.name);
  }
  require(!names.empty(), "it has no branches");
  return names;
}

Call read_call(const NodeDef& node, const Bodies& bodies) {
  Call call;
  if (const FunctionalOp* op = find_functional(node.op)) call.form = op->form;
  const std::vector<std::string_view> names = callees(node, bodies);
  for (const std::string_view name : names) call.bodies.push_back(&bodies.get(name));
  check_signatures(node, names, call);
  read_selector(node, call);
  const auto given = std::ranges::count_if(
      node.inputs, [](const std::string& input) { return !input.starts_with('^'); });
  require(given == std::ssize(call.inputs), "it has {} inputs, but needs {} to call '{}'", given,
          call.inputs.size(), names[0]);
  for (const Body* body : call.bodies) call.nesting = std::max(call.nesting, body->nesting + 1);
  if (call.nesting > kMaxFunctionNesting) {
    fail(Code::ResourceExhausted, "calls nest deeper than the limit of {}", kMaxFunctionNesting);
  }
  call.size = measure(call, node);
  return call;
}

}  // namespace tactor::lowering
