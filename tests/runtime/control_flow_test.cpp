#include "tests/runtime/fixtures.hpp"

namespace tactor::test {
namespace {

constexpr Code kBad = Code::InvalidArgument;

Tensor truth(bool value) { return Tensor::scalar(value); }

std::string failure_of(const Operation& check, const std::vector<Feed>& feeds = {}) {
  try {
    Session(check.graph()).run(feeds, {}, {check});
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(control_flow)

BOOST_DATA_TEST_CASE(dead_tokens_spread_until_a_merge, kModes, mode) {
  Graph graph;
  const Output p = graph.placeholder<bool>({});
  const Operation fork = graph.add("Switch", {3.0, p});
  const Output taken = identity(fork.output(1) * 10, "taken");
  const Output follower = after(taken, 7.0);
  const Operation join = graph.add("Merge", {-fork.output(0), follower});
  const Session session(graph, mode.options());
  const Step step = session.prepare({.feeds = {p}, .fetches = {join.output(0), join.output(1)}});
  for (const bool side : {false, true, false}) {
    const std::vector<Tensor> results = step.run({truth(side)});
    BOOST_TEST(results[0].item<float>() == (side ? 7 : -3));
    BOOST_TEST(results[1].item<int32_t>() == (side ? 1 : 0));
  }
  BOOST_TEST(session.run({{p, truth(false)}}, {}, {taken}).empty());
  for (const Output& dead : {taken, apply_op("Merge", {taken, follower})}) {
    BOOST_TEST(fails([&] { session.eval(dead, {{p, truth(false)}}); }, kBad,
                     {dead.node().name, "not taken"}));
  }
}

BOOST_DATA_TEST_CASE(a_switch_takes_a_variable_or_any_nonzero_byte_as_predicate, kModes, mode) {
  Graph graph;
  const Variable flag = graph.variable(false, "flag", {.kind = mode.kind});
  const Output p = identity(flag);
  const std::vector<Output> sides = graph.add("Switch", {1.0, p}).outputs();
  const Output side = graph.add("Merge", {sides[0], sides[1]}).output(1);
  const Session session(graph, mode.options());
  for (const bool value : {false, true}) {
    session.run(assign(flag, value));
    BOOST_TEST(session.eval(side).item<int32_t>() == (value ? 1 : 0));
  }
  const uint8_t byte = 255;
  BOOST_TEST(session.eval(side, {{p, Tensor::view(DType::Bool, {}, &byte)}}).item<int32_t>() == 1);
}

BOOST_DATA_TEST_CASE(only_the_taken_branch_of_nested_conds_has_effects, kModes, mode) {
  Graph graph;
  const Output p = graph.placeholder<bool>({});
  const Output q = graph.placeholder<bool>({});
  const Variable total = graph.variable(0, "total", {.kind = mode.kind});
  const auto adding = [&](int amount) {
    return [&, amount] { return after(assign_add(total, amount), amount); };
  };
  const Output added = cond(p, [&] { return cond(q, adding(1), adding(10)); }, adding(100));
  const Session session(graph, mode.options());
  session.run(graph.initializer());
  const Step step = session.prepare({.feeds = {p, q}, .fetches = {added, total}});
  int expected = 0;
  for (int round = 0; round < 8; ++round) {
    const bool outer = round % 2 == 0;
    const bool inner = round % 4 < 2;
    const int amount = outer ? (inner ? 1 : 10) : 100;
    const std::vector<Tensor> results = step.run({truth(outer), truth(inner)});
    BOOST_TEST(results[0].item<int32_t>() == amount);
    BOOST_TEST(results[1].item<int32_t>() == (expected += amount));
  }
}

BOOST_DATA_TEST_CASE(branches_may_give_constants_outer_tensors_and_errors, kModes, mode) {
  Graph graph;
  const Output n = graph.placeholder<int32_t>({});
  const Output nothing = graph.constant(Tensor::zeros<float>({0}));
  const std::vector<Output> results = cond(
      equal(n, 0), [&] { return std::vector{n, nothing}; },
      [&] { return std::vector{12 / n, graph.constant(floats({1}))}; });
  const Session session(graph, mode.options());
  const Step step = session.prepare({.feeds = {n}, .fetches = {results[0], results[1]}});
  BOOST_TEST(step.run({Tensor::scalar(0)})[0].item<int32_t>() == 0);
  BOOST_TEST(step.run({Tensor::scalar(4)})[0].item<int32_t>() == 3);
  BOOST_TEST(matches(step.run({Tensor::scalar(0)})[1], floats({})));
  BOOST_TEST(matches(step.run({Tensor::scalar(4)})[1], floats({1})));
}

BOOST_DATA_TEST_CASE(a_branch_may_change_the_variable_that_chose_it, kModes, mode) {
  for (const bool first_side : {false, true}) {
    Graph graph;
    const Variable flag = graph.variable(first_side, "flag", {.kind = mode.kind});
    const Output x = -graph.placeholder<float>({}, "x");
    const auto flip_to = [&](bool value, float factor) {
      return [&, value, factor] { return after(assign(flag, value), x) * factor; };
    };
    const Output y = cond(flag, flip_to(false, 2), flip_to(true, 3));
    const Session session(graph, mode.options());
    session.run(graph.initializer());
    for (int round = 0; round < 20; ++round) {
      const bool side = (round % 2 == 0) == first_side;
      BOOST_REQUIRE(matches(session.eval(y, {{"x", scalar(-1)}}), scalar(side ? 2 : 3)));
    }
  }
}

BOOST_DATA_TEST_CASE(a_placeholder_made_in_a_branch_does_not_bring_it_to_life, kModes, mode) {
  Graph graph;
  const Output p = graph.placeholder<bool>({});
  const Output y = cond(
      p, [&] { return graph.placeholder<float>({}, "x"); },
      [&] { return exp(graph.constant(0.0)); });
  const Session session(graph, mode.options());
  for (const bool side : {false, true}) {
    const Tensor result = session.eval(y, {{p, truth(side)}, {"cond/x", scalar(5)}});
    BOOST_TEST(matches(result, scalar(side ? 5 : 1)));
  }
}

BOOST_DATA_TEST_CASE(each_assertion_holds_exactly_where_its_comparison_does, kModes, mode) {
  Graph graph;
  const Output x = graph.placeholder<float>({-1});
  const Output zero = graph.constant(0.0);
  // Whether it holds for -1, 0, 1 and NaN.
  const std::vector<std::pair<Operation, std::string_view>> table{
      {assert_positive(x), "nnyn"},
      {assert_negative(x), "ynnn"},
      {assert_non_positive(x), "yynn"},
      {assert_non_negative(x), "nyyn"},
      {assert_equal(x, 0), "nynn"},
      {assert_none_equal(x, 0), "ynyy"},
      {assert_less(x, 0), "ynnn"},
      {assert_less_equal(0, x), "nyyn"},
      {assert_greater(x, zero), "nnyn"},
      {assert_greater_equal(x, 0), "nyyn"},
      {assert_near(x, zero + 2, 0.5, 0.5), "nnyn"}};
  const std::array<float, 4> values{-1, 0, 1, std::numeric_limits<float>::quiet_NaN()};
  const Session session(graph, mode.options());
  for (const auto& [check, holds] : table) {
    const Step step = session.prepare({.feeds = {x}, .targets = {check}});
    BOOST_TEST_INFO_SCOPE(check.name());
    BOOST_CHECK_NO_THROW(step.run({floats({})}));
    for (size_t i = 0; i < values.size(); ++i) {
      const Tensor fed = floats({values[holds.find('y')], values[i]});
      if (holds[i] == 'y') {
        BOOST_CHECK_NO_THROW(step.run({fed}));
      } else {
        BOOST_TEST(fails([&] { step.run({fed}); }, kBad, {check.name(), "does not hold"}));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_failed_assertion_shows_its_message_and_data) {
  Graph graph;
  const Output x = graph.constant(floats({1, -2, 3, 4, 5}), "x");
  const auto shows = [](const Operation& check, std::string_view ending) {
    BOOST_TEST(failure_of(check).ends_with(ending), failure_of(check));
  };
  shows(assert_positive(x), "x > 0 does not hold: x (x:0) = [1 -2 3 ...]");
  shows(assert_positive(x, {}, -1), "[1 -2 3 4 5]");
  shows(assert_positive(x, {"got", x, 7}, 2, "bad sign:"), "failed: bad sign: got [1 -2 ...] 7");
  shows(assert_less(x, 2, {}, 1), "x (x:0) = [1 ...] y = 2");
  shows(assert_that(graph.constant(false), {"never"}), "assertion failed: never");
}

BOOST_AUTO_TEST_CASE(a_rank_is_checked_as_early_as_it_is_known) {
  Graph graph;
  const Output known = graph.placeholder<float>({2, -1});
  BOOST_TEST(fails([&] { assert_rank(known, 1); }, kBad, {"[2, ?]"}));
  BOOST_TEST(fails([&] { assert_rank_at_least(known, 3); }, kBad, {">= 3"}));
  const Output x = graph.placeholder<float>();
  const std::vector<Feed> matrix{{x, Tensor::zeros<float>({4, 0})}};
  BOOST_TEST(failure_of(assert_rank(x, 2), matrix) == "");
  BOOST_TEST(failure_of(assert_rank_at_least(x, 1), matrix) == "");
  BOOST_TEST(failure_of(assert_rank(x, 1), matrix).ends_with("has shape [4 0]"));
  BOOST_TEST(failure_of(assert_rank_at_least(x, 3, {"flat"}), matrix).ends_with("flat"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
