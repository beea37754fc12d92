#include <malloc.h>

#include "tests/runtime/fixtures.hpp"

namespace tactor::test {
namespace {

constexpr Code kBad = Code::InvalidArgument;

Output below_three(const Outputs& v) { return v[0] < 3; }

}  // namespace

BOOST_AUTO_TEST_SUITE(loops)

BOOST_DATA_TEST_CASE(all_variables_change_at_once, kModes, mode) {
  Graph graph;
  const Output n = graph.placeholder<int32_t>({});
  const Outputs results =
      while_loop([&](const Outputs& v) { return v[0] < n; },
                 [](const Outputs& v) { return Outputs{v[0] + 1, v[2], v[1] + v[2]}; },
                 {graph.constant(0), 0, 1});
  const Session session(graph, mode.options());
  for (const auto& [trips, fibonacci] : {std::pair(0, 0), {1, 1}, {2, 1}, {30, 832040}, {-4, 0}})
    BOOST_TEST(matches(session.eval(results[1], {{n, integer(trips)}}), integer(fibonacci)));
}

BOOST_DATA_TEST_CASE(loops_nest_and_runs_of_one_step_do_not_mix, kModes, mode) {
  Graph graph;
  const Output n = graph.placeholder<int32_t>({});
  const Output triples = repeat(n, 0, [](const Output& i, const Output& outer) {
    return repeat(i, outer, [](const Output& j, const Output& middle) {
      return repeat(j, middle, [](const Output&, const Output& count) { return count + 1; });
    });
  });
  const Session session(graph, mode.options());
  const Step step = session.prepare({.feeds = {n}, .fetches = {triples}});
  std::vector<std::future<std::vector<Tensor>>> runs;
  for (int k = 0; k < 12; ++k) runs.push_back(step.future({integer(k)}));
  for (int k = 0; k < 12; ++k)
    BOOST_TEST(runs[k].get()[0].item<int32_t>() == k * (k - 1) * (k - 2) / 6);
}

BOOST_DATA_TEST_CASE(a_variable_may_change_shape_within_its_invariant, kModes, mode) {
  Graph graph;
  const Output n = graph.placeholder<int32_t>({});
  const Output grown = repeat(n, floats({1}), [](auto&, auto& y) { return concat({y, y + 1}, 0); },
                              {.shape_invariants = {{}, {-1}}});
  BOOST_TEST(grown.shape() == Shape{-1});
  const Session session(graph, mode.options());
  BOOST_TEST(matches(session.eval(grown, {{n, integer(0)}}), floats({1})));
  BOOST_TEST(matches(session.eval(grown, {{n, integer(3)}}), floats({1, 2, 2, 3, 2, 3, 3, 4})));
}

BOOST_AUTO_TEST_CASE(a_loop_that_does_not_fit_together_is_refused) {
  Graph graph;
  const Output n = graph.constant(3);
  const auto refuses = [&](const Outputs& next, const LoopOptions& options, std::string_view why) {
    const auto body = [&](const Outputs&) { return next; };
    BOOST_TEST(
        fails([&] { while_loop(below_three, body, {n, floats({1})}, options); }, kBad, {why}));
  };
  const Output one = graph.constant(floats({1}));
  refuses({n, concat({one, one}, 0)}, {}, "must stay float32 [1], but after the body it is");
  refuses({n, n}, {}, "it is int32 []");
  refuses({n}, {}, "the body gives 1");
  refuses({n, one}, {.shape_invariants = {{}, {2}}}, "at first");
  refuses({n, one}, {.shape_invariants = {Shape()}}, "1 shape invariants");
  refuses({n, one}, {.parallel_iterations = 0}, "must be positive");
  const auto same = [](const Outputs& v) { return v; };
  BOOST_TEST(fails([&] { while_loop([](const Outputs& v) { return v[0]; }, same, {n}); }, kBad,
                   {"must be bool"}));
  BOOST_TEST((n + 1).node().scope == nullptr);
}

BOOST_DATA_TEST_CASE(maximum_iterations_cut_a_loop_short, kModes, mode) {
  for (const int most : {0, 2, 9}) {
    Graph graph;
    const Output power = repeat(graph.constant(5), 1, [](auto&, auto& y) { return y * 2; },
                                {.maximum_iterations = most});
    BOOST_TEST(Session(graph, mode.options()).eval(power).item<int32_t>() ==
               1 << std::min(most, 5));
  }
}

BOOST_DATA_TEST_CASE(iterations_overlap_up_to_the_limit_and_no_further, kModes, mode) {
  for (const int limit : {1, 4}) {
    HookedGraph hooked;
    std::atomic<int> started = 0;
    std::atomic<int> finished = 0;
    std::atomic<int> most = 0;
    const auto start = [&](KernelCall&) { most = std::max<int>(most, ++started - finished); };
    // The first iteration is held until the window is full, and then a little longer.
    const auto finish = [&](KernelCall& call) {
      const auto pause = [](int64_t, int64_t) {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      };
      for (int left = 20; mode.threads > 1 && finished == 0 && left > 0;) {
        call.parallel_for(1, kLongWork, pause);
        if (started >= limit) --left;
      }
      ++finished;
    };
    const auto body = [&](const Outputs& v) {
      return Outputs{hooked.hook(v[0], start) + 1, hooked.hook(v[1], finish)};
    };
    const Outputs results =
        while_loop([](const Outputs& v) { return v[0] < 30; }, body, {hooked.graph.constant(0), 0},
                   {.parallel_iterations = limit});
    Session(hooked.graph, mode.options())
        .eval(results[1], {}, {.timeout = std::chrono::minutes(1)});
    BOOST_TEST(finished == 30);
    BOOST_TEST((mode.threads > 1 ? most == limit : most <= limit));
  }
}

BOOST_DATA_TEST_CASE(effects_happen_once_for_each_trip_after_what_they_wait_for, kModes, mode) {
  Graph graph;
  const Output n = graph.placeholder<int32_t>({});
  const Variable count = graph.variable(-1, "count", {.kind = mode.kind});
  const Operation reset = assign(count, 100);
  const auto counting = [&](const Output&, const Output& y) {
    return after(assign_add(count, 1), y);
  };
  const Output around = [&] {
    const BuildScope waits = graph.control_dependencies({reset});
    return repeat(n, 0, counting);
  }();
  const Output within = repeat(n, 0, [&](const Output& i, const Output& y) {
    const BuildScope waits = graph.control_dependencies({reset});
    return counting(i, y);
  });
  const Session session(graph, mode.options());
  for (const Output& loop : {around, within}) {
    for (const int trips : {0, 1, 57}) {
      session.run(graph.initializer());
      BOOST_TEST(session.run({{n, integer(trips)}}, {count}, {loop})[0].item<int32_t>() ==
                 100 + trips);
    }
  }
}

BOOST_DATA_TEST_CASE(memory_does_not_grow_with_the_trip_count, kModes, mode) {
  constexpr int kTrips = 20000;
  HookedGraph hooked;
  std::vector<size_t> in_use;
  const auto measure = [&](KernelCall& call) {
    const int32_t i = *call.in<int32_t>(0);
    if (i == 100 || i == kTrips - 1) in_use.push_back(mallinfo2().uordblks + mallinfo2().hblkhd);
  };
  const Output y =
      repeat(hooked.graph.constant(kTrips), 0, [&](const Output& i, const Output& sum) {
        return repeat(hooked.hook(i, measure) % 2, sum, [](auto&, auto& z) { return z + 1; });
      });
  BOOST_TEST(Session(hooked.graph, mode.options()).eval(y).item<int32_t>() == kTrips / 2);
  BOOST_REQUIRE(in_use.size() == 2);
  BOOST_TEST(in_use[1] < in_use[0] + (size_t{16} * kTrips));
}

BOOST_DATA_TEST_CASE(an_error_names_the_node_and_each_iteration, kModes, mode) {
  Graph graph;
  const Output bad = graph.placeholder<int32_t>({});
  const Output four = graph.constant(4);
  const auto outer = [&](const Output& i, const Output& sum) {
    const auto inner = [&](const Output& j, const Output& y) {
      return y + apply_op("FloorDiv", {0, (10 * i) + j - bad}, {}, "ratio") + 1;
    };
    return repeat(four, sum, inner, {.name = "inner"});
  };
  const Output y = repeat(four, 0, outer, {.name = "outer"});
  const Session session(graph, mode.options());
  BOOST_TEST(fails([&] { session.eval(y, {{bad, integer(23)}}); }, kBad,
                   {"FloorDiv 'outer/inner/ratio': ",
                    " (in iteration 3 of loop 'outer/inner') (in iteration 2 of loop 'outer')"}));
  BOOST_TEST(session.eval(y, {{bad, integer(-1)}}).item<int32_t>() == 16);
}

BOOST_DATA_TEST_CASE(tensors_inside_a_loop_stay_there, kModes, mode) {
  Graph graph;
  Output inside;
  const Output y = repeat(graph.constant(2), 1, [&](const Output& i, const Output& sum) {
    inside = identity(i, "inside");
    return sum + inside;
  });
  BOOST_TEST(fails([&] { identity(inside); }, kBad, {"while/inside", "inside a loop"}));
  BOOST_TEST(fails([&] { after(inside, y); }, kBad, {"while/inside", "inside a loop"}));
  const Session session(graph, mode.options());
  BOOST_TEST(fails([&] { session.eval(inside); }, kBad, {"while/inside", "inside loop 'while'"}));
  BOOST_TEST(fails([&] { session.run(inside); }, kBad, {"while/inside", "inside loop 'while'"}));
  BOOST_TEST(fails([&] { session.eval(y, {{inside, integer(1)}}); }, kBad,
                   {"while/inside", "as all feeds are"}));
}

BOOST_DATA_TEST_CASE(malformed_frames_are_refused, kModes, mode) {
  const auto refuses = [&](const std::vector<NodeDef>& nodes, std::string_view why) {
    const auto run = [&] {
      Graph graph;
      graph.constant(1, "one");
      graph.import({.nodes = nodes});
      Session(graph, mode.options()).eval("y");
    };
    BOOST_TEST(fails(run, kBad, {why}));
  };
  const auto enter = [](const char* name, const char* input, const std::string& frame) {
    return NodeDef{name, "Enter", {input}, "", {{"frame_name", frame}}};
  };
  const NodeDef in = enter("in", "one", "f");
  const NodeDef leave{"y", "Exit", {"sum"}};
  refuses({{"y", "Exit", {"one"}}}, "outside every loop");
  refuses({in, {"sum", "AddV2", {"in", "one"}}, leave}, "'one' is outside every loop");
  refuses({in, enter("other", "one", "g"), {"sum", "AddV2", {"in", "other"}}, leave}, "loop 'g'");
  refuses({in, {"next", "NextIteration", {"in"}}, {"sum", "Neg", {"next"}}, leave}, "Merge");
  refuses({in, {"out", "Exit", {"in"}}, enter("sum", "out", "f"), leave}, "a result of the loop");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
