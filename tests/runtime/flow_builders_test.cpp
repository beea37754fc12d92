#include <tactor/gradients.hpp>

#include "tests/runtime/fixtures.hpp"

namespace tactor::test {
namespace {

constexpr Code kBad = Code::InvalidArgument;

/// Branches that each add their index to `total`, and give its square.
std::vector<BranchBuilder> counting_branches(const Variable& total, int count) {
  std::vector<BranchBuilder> branches;
  for (int i = 0; i < count; ++i)
    branches.emplace_back([total, i] { return Outputs{after(assign_add(total, i), i * i)}; });
  return branches;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(flow_builders)

BOOST_DATA_TEST_CASE(case_of_takes_the_first_predicate_that_holds, kModes, mode) {
  constexpr int kCases = 40;
  Graph graph;
  const Output n = graph.placeholder<int32_t>({});
  const Variable total = graph.variable(0, "total", {.kind = mode.kind});
  const std::vector<BranchBuilder> branches = counting_branches(total, kCases + 1);
  std::vector<std::pair<Output, BranchBuilder>> cases;
  for (int i = 0; i < kCases; ++i) cases.emplace_back(n <= i, branches[i]);
  const Output y = case_of(cases, branches.back())[0];
  const Session session(graph, mode.options());
  for (const int fed : {0, 1, 35, 39, 40, 99}) {
    session.run(graph.initializer());
    const std::vector<Tensor> results = session.run({{n, integer(fed)}}, {y, total});
    const int taken = std::min(fed, kCases);
    BOOST_TEST(results[0].item<int32_t>() == taken * taken);
    BOOST_TEST(results[1].item<int32_t>() == taken);
  }
}

BOOST_DATA_TEST_CASE(switch_case_takes_the_last_branch_for_an_index_out_of_range, kModes, mode) {
  for (const int count : {1, 2, 7}) {
    Graph graph;
    const Output n = graph.placeholder<int32_t>({});
    const Variable total = graph.variable(0, "total", {.kind = mode.kind});
    const Output y = switch_case(n, counting_branches(total, count))[0];
    const Session session(graph, mode.options());
    for (int fed = -2; fed <= count; ++fed) {
      session.run(graph.initializer());
      const std::vector<Tensor> results = session.run({{n, integer(fed)}}, {y, total});
      const int taken = fed >= 0 && fed < count ? fed : count - 1;
      BOOST_TEST(results[0].item<int32_t>() == taken * taken);
      BOOST_TEST(results[1].item<int32_t>() == taken);
    }
  }
}

BOOST_AUTO_TEST_CASE(switch_case_does_not_nest_as_deep_as_it_has_branches) {
  constexpr int kBranches = 256;
  Graph graph;
  const Output n = graph.placeholder<int32_t>({});
  std::vector<BranchBuilder> branches;
  for (int i = 0; i < kBranches; ++i) branches.emplace_back([&, i] { return Outputs{n + i}; });
  const Output y = switch_case(n, branches)[0];
  BOOST_TEST(graph.size() < 30 * kBranches);
  BOOST_TEST(Session(graph).eval(y, {{n, integer(201)}}).item<int32_t>() == 402);
}

BOOST_DATA_TEST_CASE(a_loop_in_a_branch_that_is_not_taken_does_nothing, kModes, mode) {
  Graph graph;
  const Output n = graph.placeholder<int32_t>({});
  const Variable total = graph.variable(0, "total", {.kind = mode.kind});
  const auto count = [&](const Output&, const Output& y) { return after(assign_add(total, 1), y); };
  const Output y = repeat(n, 7, [&](const Output& i, const Output& outer) {
    return cond(equal(i % 2, 1), [&] { return repeat(i, outer, count); }, [&] { return outer; });
  });
  const Session session(graph, mode.options());
  for (const int half : {0, 1, 5}) {
    session.run(graph.initializer());
    const std::vector<Tensor> results = session.run({{n, integer((2 * half) + 1)}}, {y, total});
    BOOST_TEST(results[0].item<int32_t>() == 7);
    BOOST_TEST(results[1].item<int32_t>() == half * half);
  }
}

BOOST_DATA_TEST_CASE(equal_constants_may_decide_branches_in_different_loops, kModes, mode) {
  Graph graph;
  const Output n = graph.placeholder<int32_t>({});
  const auto twice = [&](const Output& y) {
    return cond(graph.constant(true), [&] { return y * 2; }, [&] { return y; });
  };
  const auto loop = [&] { return repeat(n, 1, [&](auto&, auto& y) { return twice(y); }); };
  const Output y = twice(cond(n > 0, loop, [&] { return n; }));
  const Session session(graph, mode.options());
  BOOST_TEST(session.eval(y, {{n, integer(-3)}}).item<int32_t>() == -6);
  BOOST_TEST(session.eval(y, {{n, integer(3)}}).item<int32_t>() == 16);
}

BOOST_DATA_TEST_CASE(scan_gives_every_state, kModes, mode) {
  Graph graph;
  const Output x = graph.placeholder<float>({-1});
  const Output sums = scan([](const Output& sum, const Output& e) { return sum + e; }, x, 10);
  const Outputs pairs =
      scan([](const Outputs& s, const Outputs& e) { return Outputs{s[1], (s[1] * e[0]) + e[1]}; },
           {x, -x}, {0.0, 3.0});
  BOOST_TEST(sums.shape() == Shape{-1});
  const Session session(graph, mode.options());
  const Step step = session.prepare({.feeds = {x}, .fetches = {sums, pairs[0], pairs[1]}});
  const std::vector<Tensor> results = step.run({floats({1, 2, 3})});
  BOOST_TEST(matches(results[0], floats({11, 13, 16})));
  BOOST_TEST(matches(results[1], floats({3, 2, 2})));
  BOOST_TEST(matches(results[2], floats({2, 2, 3})));
  for (const Tensor& empty : step.run({floats({})})) BOOST_TEST(matches(empty, floats({})));
}

BOOST_DATA_TEST_CASE(map_fn_takes_any_type_and_shape, kModes, mode) {
  for (const Shape& declared : {Shape{-1, 2}, Shape{-1, -1}, Shape::unknown()}) {
    Graph graph;
    const Output words = graph.placeholder<std::string>(declared);
    const Output y = map_fn([](const Output& row) { return equal(row, "a"); }, words);
    const Session session(graph, mode.options());
    const Tensor fed = Tensor::of<std::string>({2, 2}, {"a", "b", "c", "a"});
    BOOST_TEST(matches(session.eval(y, {{words, fed}}),
                       Tensor::of<bool>({2, 2}, {true, false, false, true})));
    if (!declared.has_rank()) continue;
    const Shape empty = session.eval(y, {{words, Tensor(DType::String, {0, 2})}}).shape();
    BOOST_TEST(empty[0] == 0);
    BOOST_TEST(empty.is_compatible(y.shape()));
  }
}

BOOST_DATA_TEST_CASE(map_fn_refuses_what_it_cannot_go_over, kModes, mode) {
  Graph graph;
  const Output x = graph.placeholder<float>({-1});
  const auto sum = [](const Outputs& e) { return Outputs{add_n(e)}; };
  const Output y = map_fn(sum, {x, graph.constant(floats({1, 2}))})[0];
  const Session session(graph, mode.options());
  BOOST_TEST(matches(session.eval(y, {{x, floats({3, 4})}}), floats({4, 6})));
  BOOST_TEST(fails([&] { session.eval(y, {{x, floats({3})}}); }, kBad, {"differ in length"}));
  BOOST_TEST(fails([&] { map_fn(sum, Outputs()); }, kBad, {"no elements"}));
  BOOST_TEST(fails([&] { map_fn(sum, {reduce_sum(x)}); }, kBad, {"map", "scalar"}));
}

BOOST_AUTO_TEST_CASE(gradients_say_which_loops_they_cannot_go_through) {
  Graph graph;
  const Output x = graph.placeholder<float>({}, "x");
  Output inside;
  const Output y = repeat(graph.constant(2), x, [&](auto&, auto& z) { return inside = square(z); });
  BOOST_TEST(fails([&] { gradients({y}, {inside}); }, kBad, {"inside a loop"}));
  const Graph copy(graph.to_graph_def());
  BOOST_TEST(fails([&] { gradients({copy.output(y.name())}, {copy.output("x")}); },
                   Code::Unimplemented, {"while_loop"}));
}

BOOST_DATA_TEST_CASE(a_loop_with_a_gradient_runs_the_same_after_export, kModes, mode) {
  Graph graph;
  const Output x = graph.placeholder<float>({}, "x");
  const Output y = repeat(graph.constant(3), x, [](auto&, auto& z) { return square(z); });
  const Output slope = gradients({y}, {x})[0];
  const Session session(Graph(graph.to_graph_def()), mode.options());
  BOOST_TEST(matches(session.eval(slope.name(), {{"x", scalar(2)}}), scalar(8 * 128)));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
