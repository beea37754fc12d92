#include <atomic>

#include "tests/runtime/fixtures.hpp"

namespace tactor::test {
namespace {

Output read_after(const Operation& before, const Variable& variable) {
  const BuildScope after = before.graph().control_dependencies({before});
  return variable * 1;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(variables)

BOOST_DATA_TEST_CASE(all_steps_of_a_session_share_a_value_and_sessions_do_not, kModes, mode) {
  Graph graph;
  const Variable v = graph.variable(floats({1, 2, 3}), "v", {.kind = mode.kind});
  const Session session(graph, mode.options());
  const Session other(graph, mode.options());
  BOOST_TEST(!session.eval(is_initialized(v)).item<bool>());
  session.run(graph.initializer());
  BOOST_TEST(session.eval(is_initialized(v)).item<bool>());
  BOOST_TEST(!other.eval(is_initialized(v)).item<bool>());
  const auto after = [&](const Operation& update) { return session.run({}, {v}, {update})[0]; };
  BOOST_TEST(matches(after(assign_add(v, v)), floats({2, 4, 6})));
  BOOST_TEST(matches(after(assign_sub(v, {1, 1, 1})), floats({1, 3, 5})));
  BOOST_TEST(matches(after(scatter_add(v, {2, 2}, {10, 20})), floats({1, 3, 35})));
  BOOST_TEST(matches(after(scatter_sub(v, {1}, {3})), floats({1, 0, 35})));
  BOOST_TEST(matches(after(scatter_update(v, {0}, {7})), floats({7, 0, 35})));
  BOOST_TEST(matches(after(assign(v, {4, 5, 6})), floats({4, 5, 6})));
  BOOST_TEST(matches(after(graph.initializer()), floats({1, 2, 3})));
}

BOOST_DATA_TEST_CASE(a_read_comes_after_its_control_inputs, kModes, mode) {
  Graph graph;
  const Variable v = graph.variable(0.0, "v", {.kind = mode.kind});
  std::vector<TensorRef> reads;
  Output latest = v * 1;
  for (int i = 0; i < 20; ++i) {
    const BuildScope after = graph.control_dependencies({latest});
    latest = read_after(assign_add(v, 1), v);
    reads.emplace_back(latest);
  }
  const Session session(graph, mode.options());
  session.run(graph.initializer());
  for (float count = 0; count < 100;) {
    for (const Tensor& read : session.run({}, reads)) BOOST_TEST(read.item<float>() == ++count);
  }
}

BOOST_DATA_TEST_CASE(a_reference_stays_one_through_identity_and_a_read_does_not, kModes, mode) {
  Graph graph;
  const Variable v = graph.variable(1.0, "v", {.kind = mode.kind});
  const Output early = identity(v);
  const Output snapshot = apply_op("Snapshot", {v});
  const BuildScope first = graph.control_dependencies({early, snapshot});
  const BuildScope second = graph.control_dependencies({assign(v, 2)});
  const Session session(graph, mode.options());
  session.run(graph.initializer());
  const std::vector<Tensor> results = session.run({}, {early * 1, snapshot * 1});
  BOOST_TEST(results[0].item<float>() == (v.is_resource() ? 1 : 2));
  BOOST_TEST(results[1].item<float>() == 1);
}

BOOST_DATA_TEST_CASE(an_update_is_in_place_unless_a_snapshot_is_held, kModes, mode) {
  Graph graph;
  const Variable v = graph.variable(floats({1, 2}), "v", {.kind = mode.kind});
  const Operation increment = assign_add(v, {1, 1});
  const Session session(graph, mode.options());
  session.run(graph.initializer());
  const Tensor held = session.eval(v);
  session.run(increment);
  const void* memory = session.eval(v).data();
  session.run(increment);
  BOOST_TEST(matches(held, floats({1, 2})));
  BOOST_TEST(matches(session.eval(v), floats({3, 4})));
  BOOST_TEST(session.eval(v).data() == memory);
}

BOOST_DATA_TEST_CASE(a_variable_keeps_none_of_the_callers_memory, kModes, mode) {
  Graph graph;
  const Variable v = graph.variable(floats({0, 0}), "v", {.kind = mode.kind});
  const Output x = graph.placeholder<float>({2});
  const Session session(graph, mode.options());
  const Step store = session.prepare({.feeds = {x}, .targets = {assign(v, x)}});
  Tensor owned = floats({1, 2});
  const std::span<float> memory = owned.mutable_values<float>();
  for (const bool as_view : {false, true}) {
    memory[0] = 1;
    store.run({as_view ? Tensor::view<float>({2}, memory) : owned});
    memory[0] = 9;
    BOOST_TEST(matches(session.eval(v), floats({1, 2})));
  }
}

BOOST_DATA_TEST_CASE(one_variable_can_be_initialised_from_another, kModes, mode) {
  Graph graph;
  const Variable first = graph.variable(2.0, "first", {.kind = mode.kind});
  const Variable second = graph.variable(initialized_value(first) * 3, "second");
  const Session session(graph, mode.options());
  session.run(graph.initializer());
  BOOST_TEST(matches(session.eval(second), scalar(6)));
  session.run(assign(first, 5));
  session.run(second.initializer());
  BOOST_TEST(matches(session.eval(second), scalar(15)));
}

BOOST_DATA_TEST_CASE(many_threads_lose_no_update_and_see_no_half_done_one, kModes, mode) {
  constexpr int kThreads = 4;
  constexpr int kRounds = 300;
  const Tensor ones = Tensor::full<float>({70000}, 1);
  Graph graph;
  const Variable v = graph.variable(ones, "v", {.kind = mode.kind});
  const Operation increment = assign_add(v, ones);
  const Output snapshot = apply_op("Snapshot", {v});
  const Output spread = reduce_max(snapshot) - reduce_min(snapshot);
  const Session session(graph, mode.options());
  session.run(graph.initializer());
  std::atomic<int> torn = 0;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, blocks = i % 2 == 0] {
      for (int round = 0; round < kRounds; ++round) {
        const Step step = session.prepare({.fetches = {spread}, .targets = {increment}});
        if ((blocks ? step.run() : step.future().get())[0].item<float>() != 0) ++torn;
      }
    });
  }
  threads.clear();
  BOOST_TEST(torn == 0);
  BOOST_TEST(matches(session.eval(v), Tensor::full<float>({70000}, 1 + (kThreads * kRounds))));
}

BOOST_DATA_TEST_CASE(ops_that_take_two_variables_in_either_order_do_not_deadlock, kModes, mode) {
  Graph graph;
  const Variable a = graph.variable(0.0, "a", {.kind = mode.kind});
  const Variable b = graph.variable(0.0, "b", {.kind = mode.kind});
  const char* op = a.is_resource() ? "ResourceApplyMomentum" : "ApplyMomentum";
  // At rate 0 and momentum 1, this adds the gradient to its second variable.
  const auto add_one = [&](const Variable& first, const Variable& second) {
    return graph.add(op, {first.handle(), second.handle(), 0, 1, 1});
  };
  const Session session(graph, mode.options());
  session.run(graph.initializer());
  const Step step = session.prepare({.targets = {add_one(a, b), add_one(b, a)}});
  std::vector<std::future<std::vector<Tensor>>> runs(1000);
  for (auto& run : runs) run = step.future();
  for (auto& run : runs) run.get();
  BOOST_TEST(matches(session.eval(stack({a, b})), floats({1000, 1000})));
  BOOST_TEST(fails([&] { session.run(add_one(a, a)); }, Code::InvalidArgument, {"'a'", "two"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
