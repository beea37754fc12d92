// Prints docs/ops.md from the registry.
#include <tactor/op_registry.hpp>

#include <iostream>
#include <map>
#include <regex>

namespace {

std::string code(const std::string& text) {
  if (text.empty()) return "";
  return "`" + std::regex_replace(text, std::regex(R"(\|)"), R"(\|)") + "`";
}

/// The attributes, with each set of types under its name where it has one.
std::string attributes(const tactor::OpDef& op) {
  using namespace tactor;
  const std::vector<std::pair<std::string, TypeSet>> sets{
      {"any", kAny},        {"values", kValues},   {"numbers", kNumbers},
      {"reals", kReals},    {"inexact", kInexact}, {"integers", kIntegers},
      {"floats", kFloats},  {"signed", kSigned},   {"complexes", kComplexes},
      {"indices", kIndices}};
  std::string text;
  for (const AttrDef& attr : op.attr_defs) {
    text += (text.empty() ? "" : "; ") + attr.name;
    std::vector<std::string> allowed = attr.allowed_strings;
    if (std::holds_alternative<DType>(attr.prototype)) {
      TypeSet rest = attr.allowed_types;
      for (const auto& [name, set] : sets) {
        if ((set - rest).bits != 0) continue;
        allowed.push_back(name);
        rest = rest - set;
      }
      if (rest.bits != 0) allowed.push_back(to_string(rest));
    }
    for (size_t i = 0; i < allowed.size(); ++i) text += (i == 0 ? ": " : ", ") + allowed[i];
    if (attr.has_default) text += " = " + to_string(attr.prototype);
  }
  return text;
}

constexpr std::string_view kIntroduction = R"(# Ops

Generated from the registry by `build/release/op_reference > docs/ops.md`. Names, attributes and
meanings are TensorFlow's. `Graph::add` builds any of them, and `<tactor/ops.hpp>` has functions for
the common ones.

In a signature, `N*T` is a list of N tensors. An input marked `read`, `peek`, `update` or `write`
is a variable, and an output marked `ref` is that variable again. "Gradient" says that `gradients`
accepts the op; for some, such as Floor, none flows through it.

| set | types |
|---|---|
| indices | int32, int64 |
| signed | int8, int16, int32, int64 |
| integers | signed, uint8, uint16, uint32, uint64 |
| floats | float16, bfloat16, float32, float64 |
| complexes | complex64, complex128 |
| reals | integers, floats |
| inexact | floats, complexes |
| numbers | reals, complexes |
| values | numbers, bool, string |
| any | values, resource, variant |
)";

}  // namespace

int main() {
  std::map<std::string, std::vector<const tactor::OpDef*>> families;
  for (const tactor::OpDef* op : tactor::builtin_ops()->all()) families[op->family].push_back(op);
  std::cout << kIntroduction;
  for (const auto& [family, ops] : families) {
    std::cout << "\n## " << family
              << "\n\n| op | what it gives | attributes | gradient |\n|---|---|---|---|\n";
    for (const tactor::OpDef* op : ops) {
      std::cout << "| " << code(op->signature) << " | "
                << std::regex_replace(op->summary, std::regex(R"([|*<])"), R"(\$&)") << " | "
                << code(attributes(*op)) << " | " << (op->gradient ? "yes" : "") << " |\n";
    }
  }
}
