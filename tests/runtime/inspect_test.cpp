#include <tactor/inspect.hpp>

#include <algorithm>

#include "tests/runtime/fixtures.hpp"

namespace tactor::test {
namespace {

using Actor = PlanOutline::Actor;
using End = PlanOutline::End;
using Names = std::vector<std::string>;

PlanOutline outline(const Output& feed, const Output& fetch, bool optimize) {
  const Session session(feed.graph(), {.inter_op_parallelism_threads = 1, .optimize = optimize});
  return outline_plan(session.prepare({.feeds = {feed}, .fetches = {fetch}}));
}

/// Sorted, with "->" for data and "~>" for control.
Names edges_of(const PlanOutline& plan) {
  const auto name = [&](const End& end) {
    if (end.kind == End::Kind::Actor) return plan.actors.at(end.index).name;
    return end.kind == End::Kind::Feed ? plan.feeds.at(end.index).name : plan.fetches.at(end.index);
  };
  Names edges;
  for (const PlanOutline::Edge& edge : plan.edges)
    edges.push_back(name(edge.from) + (edge.is_control ? " ~> " : " -> ") + name(edge.to));
  std::ranges::sort(edges);
  return edges;
}

/// The loop "inner" in the loop "outer". The ops "deep", "shallow" and "after" are in two, in one
/// and in none of them.
Output nested_loops(const Output& x) {
  const auto goes_on = [](const Outputs& now) { return now[0] < 100; };
  const auto inner = [](const Outputs& now) -> Outputs {
    return {apply_op("Exp", {now[0]}, {}, "deep")};
  };
  const auto outer = [&](const Outputs& now) -> Outputs {
    return {apply_op("Exp", {while_loop(goes_on, inner, {now[0]}, {.name = "inner"})[0]}, {},
                     "shallow")};
  };
  const Output result =
      while_loop(goes_on, outer, {x}, {.parallel_iterations = 3, .name = "outer"})[0];
  return apply_op("Exp", {result}, {}, "after");
}

const Actor& actor_named(const PlanOutline& plan, std::string_view name) {
  const auto found = std::ranges::find_if(
      plan.actors, [&](const Actor& actor) { return actor.name.ends_with(name); });
  BOOST_REQUIRE(found != plan.actors.end());
  return *found;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(inspection)

BOOST_AUTO_TEST_CASE(an_outline_has_each_actor_and_edge) {
  Graph graph;
  const Output x = graph.placeholder<float>({}, "x");
  const Output a = apply_op("Sin", {x}, {}, "a");
  const BuildScope scope = graph.control_dependencies({a});
  const Output b = apply_op("Cos", {x}, {}, "b");

  const PlanOutline plain = outline(x, b, false);
  BOOST_TEST(plain.actors.size() == 2);
  BOOST_TEST(actor_named(plain, "a").ops.at(0).type == "Sin");
  BOOST_TEST(edges_of(plain) == Names({"a ~> b", "b -> b:0", "x:0 -> a", "x:0 -> b"}));

  const PlanOutline fused = outline(x, b, true);
  BOOST_REQUIRE(fused.actors.size() == 1);
  BOOST_TEST((fused.actors[0].kind == Actor::Kind::Fused));
  BOOST_TEST(fused.actors[0].ops.at(0).name == "a");
  BOOST_TEST(fused.actors[0].ops.at(1).type == "Cos");
  BOOST_TEST(edges_of(fused) == Names({"b -> b:0", "x:0 -> b"}));
  BOOST_TEST(to_dot(fused).find("a (Sin)\\lb (Cos)\\l") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_folded_op_is_a_constant) {
  Graph graph;
  const PlanOutline plan = outline(graph.placeholder<float>(), exp(graph.constant(1.0)), true);
  BOOST_REQUIRE(plan.actors.size() == 1);
  BOOST_TEST((plan.actors[0].kind == Actor::Kind::Constant));
}

BOOST_AUTO_TEST_CASE(actors_know_their_loops) {
  Graph graph;
  const Output x = graph.placeholder<float>({});
  const PlanOutline plan = outline(x, nested_loops(x), false);
  BOOST_TEST(plan.loops.size() == 2);
  const int outer = actor_named(plan, "shallow").loop;
  BOOST_TEST(plan.loops.at(outer).parallel_iterations == 3);
  BOOST_TEST(plan.loops.at(outer).parent == PlanOutline::kNoLoop);
  BOOST_TEST(plan.loops.at(actor_named(plan, "deep").loop).parent == outer);
  BOOST_TEST(actor_named(plan, "after").loop == PlanOutline::kNoLoop);
  const auto is_back = [&](const PlanOutline::Edge& edge) {
    return edge.from.kind == End::Kind::Actor &&
           plan.actors[edge.from.index].ops[0].type == "NextIteration";
  };
  BOOST_TEST(std::ranges::count_if(plan.edges, is_back) >= 2);
  for (const PlanOutline::Edge& edge : plan.edges) BOOST_TEST(edge.is_back == is_back(edge));
}

BOOST_AUTO_TEST_CASE(fused_loops_belong_to_their_actor) {
  Graph graph;
  const Output x = graph.placeholder<float>({});
  const PlanOutline plan = outline(x, nested_loops(x), true);
  BOOST_TEST(plan.loops.empty());
  const auto loops_in = [](const auto& actor) { return actor.fused_loops.size(); };
  BOOST_TEST(std::ranges::count(plan.actors, 2U, loops_in) == 1);
  BOOST_TEST(std::ranges::count(plan.actors, 0U, loops_in) == std::ssize(plan.actors) - 1);
}

BOOST_AUTO_TEST_CASE(a_drawing_nests_its_loops) {
  Graph graph;
  const Output x = graph.placeholder<float>({});
  const Output y = nested_loops(x);
  for (const std::string& dot : {to_dot(graph), to_dot(outline(x, y, false))}) {
    const auto depth = [&](std::string_view name) {
      const std::string before = dot.substr(0, dot.find(name));
      return std::ranges::count(before, '{') - std::ranges::count(before, '}');
    };
    BOOST_TEST(depth("after\\n") == 1);
    BOOST_TEST(depth("shallow\\n") == 2);
    BOOST_TEST(depth("deep\\n") == 3);
    BOOST_TEST(std::ranges::count(dot, '{') == std::ranges::count(dot, '}'));
  }
}

BOOST_AUTO_TEST_CASE(feed_shapes_default_to_the_declared_ones) {
  Graph graph;
  const Output x = graph.placeholder<float>({-1, 3}, "x");
  const Output y = graph.placeholder<float>();
  const Output sum = x + y;
  const Session session(graph, {.optimize = false});
  const Step step = session.prepare({.feeds = {x, y}, .fetches = {sum}});
  const PlanOutline declared = outline_plan(step);
  BOOST_TEST(declared.feeds.at(0).shape == Shape({1, 3}));
  BOOST_TEST(declared.feeds.at(1).shape == Shape());
  const PlanOutline given = outline_plan(step, {Shape{5, -1}, Shape{-1, 3}});
  BOOST_TEST(given.feeds.at(0).shape == Shape({5, 3}));
  BOOST_TEST(given.feeds.at(1).shape == Shape({1, 3}));

  constexpr Code kBad = Code::InvalidArgument;
  BOOST_TEST(fails([&] { outline_plan(step, {Shape{5, 3}}); }, kBad, {"2 feeds", "1 shapes"}));
  BOOST_TEST(fails([&] { outline_plan(step, {Shape{5, 4}, Shape()}); }, kBad, {"'x'", "[5, 4]"}));
  BOOST_TEST(fails([&] { outline_plan(step, {}, 1); }, kBad, {"pool"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
