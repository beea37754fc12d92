#include <atomic>

#include "tests/runtime/fixtures.hpp"

namespace tactor::test {
namespace {

/// A random graph of integer arithmetic, with the value of each node worked out beside it.
struct RandomArithmetic {
  RandomArithmetic(std::mt19937& random, const Output& x, uint32_t value)
      : nodes{x}, values{value} {
    Graph graph = x.graph();
    while (nodes.size() < 60) {
      const size_t a = random() % nodes.size();
      const size_t b = random() % nodes.size();
      const BuildScope after = graph.control_dependencies({nodes[random() % nodes.size()]});
      const auto number = static_cast<uint32_t>(random() % 100);
      switch (random() % 4) {
        case 0:
          add(graph.constant(Tensor::scalar(number)), number);
          break;
        case 1:
          add(nodes[a] + nodes[b] + number, values[a] + values[b] + number);
          break;
        case 2:
          add(nodes[a] * nodes[b], values[a] * values[b]);
          break;
        default:
          add(cond(
                  nodes[a] < nodes[b], [&] { return nodes[b] - nodes[a]; },
                  [&] { return nodes[a]; }),
              values[a] < values[b] ? values[b] - values[a] : values[a]);
      }
    }
  }

  void add(const Output& node, uint32_t value) {
    nodes.push_back(node);
    values.push_back(value);
  }

  std::vector<Output> nodes;
  std::vector<uint32_t> values;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(sessions, HookedGraph)

BOOST_DATA_TEST_CASE_F(HookedGraph, fetches_come_in_the_order_asked, kModes, mode) {
  const Output x = graph.placeholder<float>({-1}, "x");
  const Output two = graph.constant(2.0);
  const Output y = identity(x * two, "y");
  const Session session(graph, mode.options());
  const auto results = session.run({{"x:0", floats({1, 2})}}, {"y", x, two, y});
  BOOST_REQUIRE(results.size() == 4);
  BOOST_TEST(matches(results[0], floats({2, 4})));
  BOOST_TEST(matches(results[1], floats({1, 2})));
  BOOST_TEST(matches(results[2], scalar(2)));
  BOOST_TEST(matches(results[3], floats({2, 4})));
  BOOST_TEST(session.run({}, {}, {}).empty());
}

BOOST_DATA_TEST_CASE_F(HookedGraph, a_step_takes_feeds_of_changing_shape, kModes, mode) {
  const Output x = graph.placeholder<float>();
  const Output scale = graph.placeholder<float>({});
  const Session session(graph, mode.options());
  const Step step = session.prepare({.feeds = {scale, x}, .fetches = {reduce_sum(x * scale)}});
  for (int round = 0; round < 20; ++round) {
    const Tensor ones = Tensor::full<float>(Dims(round % 3, round % 7), 1);
    const auto count = static_cast<float>(ones.size());
    BOOST_TEST(matches(step.run({scalar(3), ones})[0], scalar(3 * count)));
  }
}

BOOST_DATA_TEST_CASE_F(HookedGraph, any_tensor_can_be_fed, kModes, mode) {
  const Output shape = graph.constant({2, 2});
  const Output grid = fill(shape, 1.0);
  const std::vector<Output> halves = split(graph.constant(floats({1, 2})), 2);
  const Output doubled = graph.placeholder<float>({}) * 2;
  const Variable unset = graph.variable(1.0, "unset", {.kind = mode.kind});
  const Session session(graph, mode.options());
  BOOST_TEST(matches(session.eval(reduce_sum(grid), {{shape, Tensor::vector<int32_t>({3, 4})}}),
                     scalar(12)));
  BOOST_TEST(
      matches(session.eval(halves[0] + halves[1], {{halves[0], floats({10})}}), floats({12})));
  BOOST_TEST(matches(session.eval(doubled + 1, {{doubled, scalar(5)}}), scalar(6)));
  BOOST_TEST(matches(session.eval(unset + 1, {{unset.value(), scalar(7)}}), scalar(8)));
}

BOOST_DATA_TEST_CASE_F(HookedGraph, only_what_is_needed_runs_and_only_once, kModes, mode) {
  std::atomic<int> calls = 0;
  const Output counted = hook(1.0, [&](KernelCall&) { ++calls; });
  const Output other = graph.constant(5.0) + 1;
  const Session session(graph, mode.options());
  session.eval(other);
  session.eval(counted + other, {{counted, scalar(0)}});
  BOOST_TEST(calls == 0);
  session.run({}, {counted, counted * counted}, {counted});
  BOOST_TEST(calls == 1);
  session.run(group({counted}));
  BOOST_TEST(calls == 2);
}

BOOST_DATA_TEST_CASE_F(HookedGraph, feeds_and_results_are_never_overwritten, kModes, mode) {
  std::vector<float> memory{1, 2};
  const void* seen = nullptr;
  const Output x = graph.placeholder<float>({2});
  const Output watched = hook(x, [&](KernelCall& call) { seen = call.in(0); });
  const Output constant = graph.constant(floats({5, 6}));
  const Session session(graph, mode.options());
  const Step step =
      session.prepare({.feeds = {x}, .fetches = {x, reshape(x, {2}), -watched, constant}});
  std::vector<Tensor> first = step.run({Tensor::view<float>({2}, memory)});
  BOOST_TEST(seen == memory.data());
  BOOST_TEST(memory == std::vector<float>({1, 2}));
  memory[0] = 9;
  first[3].mutable_values<float>()[0] = 0;
  const Tensor fed = floats({3, 4});
  BOOST_TEST(matches(step.run({fed})[3], floats({5, 6})));
  BOOST_TEST(matches(fed, floats({3, 4})));
  BOOST_TEST(matches(first[0], floats({1, 2})));
  BOOST_TEST(matches(first[1], floats({1, 2})));
  BOOST_TEST(matches(first[2], floats({-1, -2})));
}

BOOST_DATA_TEST_CASE_F(HookedGraph, extending_keeps_steps_and_variables, kModes, mode) {
  const Variable v = graph.variable(3.0, "v", {.kind = mode.kind});
  Session session(graph, mode.options());
  session.run(graph.initializer());
  const Step old = session.prepare({.fetches = {identity(v, "value")}});
  session.extend({{{"product", "Mul", {"square", "value"}}, {"square", "Square", {"value"}}}});
  BOOST_TEST(matches(session.eval("product"), scalar(27)));
  BOOST_TEST(matches(old.run()[0], scalar(3)));
}

BOOST_AUTO_TEST_CASE(of_threads_that_add_the_same_nodes_exactly_one_succeeds) {
  graph.constant(1.0, "one");
  Session session(graph);
  for (int round = 0; round < 10; ++round) {
    GraphDef def;
    for (int i = 0; i < 1000; ++i) {
      def.nodes.push_back({"n" + std::to_string((1000 * round) + i), "Neg", {"one"}});
    }
    const auto is_refused = [&] {
      return static_cast<bool>(fails([&] { session.extend(def); }, Code::InvalidArgument));
    };
    std::future<bool> rival = std::async(std::launch::async, is_refused);
    BOOST_TEST(is_refused() != rival.get());
  }
  BOOST_TEST(graph.size() == 10001);
}

BOOST_DATA_TEST_CASE_F(HookedGraph, random_graphs_give_what_arithmetic_does, kModes, mode) {
  std::mt19937 random(12);
  const Output x = graph.placeholder<uint32_t>({});
  const Session session(graph, mode.options());
  for (uint32_t round = 0; round < 20; ++round) {
    const RandomArithmetic expected(random, x, round);
    const std::vector<TensorRef> fetches(expected.nodes.begin() + 40, expected.nodes.end());
    const std::vector<Tensor> results = session.run({{x, Tensor::scalar(round)}}, fetches);
    for (size_t i = 0; i < results.size(); ++i) {
      BOOST_TEST(results[i].item<uint32_t>() == expected.values[40 + i]);
    }
  }
}

BOOST_DATA_TEST_CASE_F(HookedGraph, deep_and_wide_graphs_run, kModes, mode) {
  const Output x = graph.placeholder<int32_t>({});
  std::vector<Output> terms{x};
  for (int i = 0; i < 10000; ++i) terms.push_back(terms.back() + x);
  const Tensor sum = Session(graph, mode.options()).eval(add_n(terms), {{x, Tensor::scalar(1)}});
  BOOST_TEST(sum.item<int32_t>() == 10001 * 10002 / 2);
}

BOOST_AUTO_TEST_CASE(a_step_outlives_the_plan_cache_and_is_cancelled_after_its_session) {
  std::optional<Session> session(graph);
  Step step = session->prepare({.fetches = {graph.constant(1.0) + 1}});
  for (int i = 0; i < 300; ++i) BOOST_TEST(session->eval(graph.constant(i)).item<int32_t>() == i);
  BOOST_TEST(matches(step.run()[0], scalar(2)));
  session.emplace(graph);
  BOOST_TEST(fails([&] { step.run(); }, Code::Cancelled, {"closed"}));
  BOOST_TEST(fails([&] { step.future().get(); }, Code::Cancelled, {"closed"}));
  step = session->prepare({.fetches = {graph.constant(3.0)}});
  BOOST_TEST(matches(step.run()[0], scalar(3)));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
