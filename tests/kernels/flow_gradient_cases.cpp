#include <tactor/gradients.hpp>

#include "tests/kernels/gradient_check.hpp"

namespace tactor::test {
namespace {

using Inputs = const std::vector<Output>&;
using Body = std::function<Output(const Output& i, const Output& value)>;

/// `value` after `body` for each i in [0, trips).
Output repeat(const Input& trips, const Output& value, const Body& body,
              const LoopOptions& options = {}) {
  return while_loop([&](Inputs v) { return v[0] < trips; },
                    [&](Inputs v) { return Outputs{v[0] + 1, body(v[0], v[1])}; }, {0, value},
                    options)[1];
}

/// A predicate that the graph does not know until it runs.
Output hidden(const Output& x, bool value) {
  const Output holds = reduce_sum(square(x)) >= 0;
  return value ? holds : ~holds;
}

std::vector<GradientCase> branch_cases(bool side) {
  const std::string taken = side ? ", true" : ", false";
  return {
      {"cond" + taken,
       {{3}, {3}},
       [=](Inputs x) {
         return cond(
                    hidden(x[0], side), [&] { return sin(x[0]) * x[1]; }, [&] { return x[0]; }) *
                x[0];
       }},
      {"nested conds" + taken,
       {{2}, {2}},
       [=](Inputs x) {
         const auto inner = [&] {
           const Output y = x[0] * x[1];
           return cond(hidden(y, side), [&] { return exp(y); }, [&] { return ones_like(y); }) * y;
         };
         return cond(hidden(x[0], true), inner, [&] { return x[1]; });
       }},
      {"a loop in a cond" + taken,
       {{2}, {2}},
       [=](Inputs x) {
         const Body body = [&](const Output&, const Output& y) { return sin(y * x[1]); };
         return cond(
             hidden(x[0], side), [&] { return repeat(3, x[0], body); },
             [&] { return square(x[0]); });
       }},
      {"RefMerge" + taken,
       {{2}, {2}},
       [=](Inputs x) {
         const auto routed = [&](int i) {
           const Variable v = x[i].graph().variable(x[i], "v", {.kind = VariableKind::Reference});
           return add_node("RefSwitch", {v.handle(), hidden(x[i], side)}).output(i);
         };
         return sin(apply_op("RefMerge", {routed(0), routed(1)}));
       }},
  };
}

std::vector<GradientCase> loop_cases() {
  std::vector<GradientCase> cases{
      {"swapped loop variables, of which one is used",
       {{2}, {2}},
       [](Inputs x) {
         return while_loop([](Inputs v) { return v[0] < 3; },
                           [](Inputs v) { return Outputs{v[0] + 1, v[2], sin(v[1]) * v[2]}; },
                           {0, x[0], x[1]})[1];
       }},
      {"a loop that forgets its variable",
       {{2}, {2}},
       [](Inputs x) { return repeat(2, x[0], [&](auto&, auto&) { return x[1]; }) * x[0]; }},
      {"a loop whose variable grows",
       {{2}},
       [](Inputs x) {
         return repeat(2, x[0], [](auto&, auto& y) { return concat({sin(y), y * y}, 0); },
                       {.shape_invariants = {{}, {-1}}});
       }},
      {"nested loops",
       {{2}, {2}},
       [](Inputs x) {
         return repeat(3, x[0], [&](const Output& i, const Output& outer) {
           return repeat(i, outer * x[1], [&](auto&, auto& y) { return sin(y + outer) * x[1]; });
         });
       }},
      {"conds in a loop",
       {{2}, {2}},
       [](Inputs x) {
         return repeat(4, x[0], [&](const Output& i, const Output& y) {
           return switch_case(i,
                              {[&] { return Outputs{sin(y) * x[1]}; }, [&] { return Outputs{y}; },
                               [&] { return Outputs{tanh(y * y) + x[0]}; }})[0];
         });
       }},
      {"nested conds in a loop, with a predicate from outside them",
       {{2}, {2}},
       [](Inputs x) {
         return repeat(5, x[0], [&](const Output& i, const Output& y) {
           const BranchBuilder last = [&] { return Outputs{sin(y * y)}; };
           return case_of({{i > 3, [&] { return Outputs{cos(y)}; }},
                           {i > 2, [&] { return Outputs{y * x[1]}; }},
                           {i > 0, [&] { return Outputs{tanh(y + x[1])}; }}},
                          last)[0];
         });
       }},
      {"Switch and Merge in a loop",
       {{2}},
       [](Inputs x) {
         return repeat(3, x[0], [&](const Output& i, const Output& y) {
           const Outputs sides = add_node("Switch", {y, i > 0}).outputs();
           return apply_op("Merge", {sin(exp(sides[1])), cos(-sides[0])});
         });
       }},
      {"a loop in a cond in a loop",
       {{2}, {2}},
       [](Inputs x) {
         const Body inner = [&](const Output&, const Output& y) { return sin(y) * x[1]; };
         return repeat(3, x[0], [&](const Output& i, const Output& y) {
           return cond(equal(i, 1), [&] { return cos(y); }, [&] { return repeat(2, y, inner); });
         });
       }},
      {"gradient descent in a loop",
       {{2}, {2}},
       [](Inputs x) {
         return repeat(3, x[0], [&](const Output&, const Output& y) {
           const Outputs slopes = gradients({sin(y * x[1])}, {y, x[1]});
           return y - (0.25 * (slopes[0] + slopes[1]));
         });
       }},
      {"the gradient of a loop in a loop",
       {{2}, {2}},
       [](Inputs x) {
         return repeat(2, x[0], [&](const Output&, const Output& y) {
           return gradients({repeat(2, y, [&](auto&, auto& z) { return sin(z * x[1]); })}, {y})[0];
         });
       }},
      {"scan",
       {{4, 2}, {2}, {2}},
       [](Inputs x) {
         return scan([&](const Output& h, const Output& e) { return tanh((h * x[2]) + e); }, x[0],
                     x[1]);
       }},
      {"map_fn in map_fn",
       {{2, 3}, {}},
       [](Inputs x) {
         const auto each = [&](const Output& e) { return sin(e * x[1]); };
         return map_fn([&](const Output& row) { return map_fn(each, row) * row; }, x[0]);
       }},
      {"map_fn of nothing",
       {{0, 2}, {2}},
       [](Inputs x) {
         const auto each = [&](const Output& e) { return reshape(e * x[1], {2}); };
         return reduce_sum(map_fn(each, x[0]), 0) + sin(x[1]);
       }},
  };
  for (const int trips : {0, 1, 4}) {
    cases.push_back({"a loop of " + std::to_string(trips), {{1, 2}, {2, 2}}, [=](Inputs x) {
                       return repeat(trips, sin(x[0]),
                                     [&](auto&, auto& h) { return tanh(matmul(h, x[1])); });
                     }});
  }
  for (const VariableKind kind : {VariableKind::Resource, VariableKind::Reference}) {
    cases.push_back({"a variable in a cond in a loop", {{2}, {2}}, [=](Inputs x) {
                       const Variable w = x[1].graph().variable(x[1], "w", {.kind = kind});
                       return repeat(3, x[0], [&](const Output& i, const Output& y) {
                         return w * cond(i > 0, [&] { return sin(y * w); }, [&] { return y; });
                       });
                     }});
  }
  return cases;
}

}  // namespace

std::vector<GradientCase> flow_gradient_cases() {
  std::vector<GradientCase> all;
  for (const auto& cases : {branch_cases(false), branch_cases(true), loop_cases()}) {
    all.insert(all.end(), cases.begin(), cases.end());
  }
  return all;
}

}  // namespace tactor::test
