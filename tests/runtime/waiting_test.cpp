// Runs that would go on for ever, or hold others up: endless loops, critical sections and loans.
#include "tests/runtime/fixtures.hpp"

namespace tactor::test {

/// A graph whose `spin` counts its trips in `trips` until `is_open` is set.
struct Spinner {
  explicit Spinner(VariableKind kind)
      : is_open(graph.variable(false, "is_open", {.kind = kind})),
        trips(graph.variable(0, "trips", {.kind = kind})) {}

  Output spin() {
    return while_loop([&](const Outputs&) { return ~is_open; },
                      [&](const Outputs& v) { return Outputs{after(assign_add(trips, 1), v[0])}; },
                      {graph.constant(1)})[0];
  }
  void wait_until_spinning(const Session& session) const {
    while (session.eval(trips).item<int32_t>() == 0) std::this_thread::yield();
  }

  Graph graph;
  Variable is_open;
  Variable trips;
};

namespace {

using namespace std::chrono_literals;
using Future = std::future<std::vector<Tensor>>;

/// Adds one in two separate ops, which loses updates unless they are exclusive.
Outputs increment(const Variable& count, const Input& amount = 1) {
  const Output next = count + amount;
  const Output later = repeat(next % 3, next, [](auto&, auto& y) { return y; });
  return {after(assign(count, later), later)};
}

Future start(const Session& session, const Output& fetch, const RunOptions& options = {}) {
  return session.prepare({.fetches = {fetch}}).future({}, options);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(endless_loops)

BOOST_DATA_TEST_CASE(a_deadline_stops_one, kModes, mode) {
  Graph graph;
  const Output forever = graph.placeholder<bool>({});
  const auto endless = [&](const Output&, const Output& y) {
    return while_loop([&](const Outputs&) { return forever; }, [](const Outputs& v) { return v; },
                      {y})[0];
  };
  const Output y = repeat(graph.constant(2), 5, endless);
  const Session session(graph, mode.options());
  const Step step = session.prepare({.feeds = {forever}, .fetches = {y}});
  BOOST_TEST(
      fails([&] { step.run({Tensor::scalar(true)}, {.timeout = 20ms}); }, Code::DeadlineExceeded));
  BOOST_TEST(step.run({Tensor::scalar(false)})[0].item<int32_t>() == 5);
}

BOOST_DATA_TEST_CASE(a_cancel_or_closing_the_session_stops_one, kModes, mode) {
  Spinner spinner(mode.kind);
  const Output spin = spinner.spin();
  Session session(spinner.graph, mode.options());
  session.run(spinner.graph.initializer());
  std::stop_source stop;
  Future cancelled = start(session, spin, {.cancel = stop.get_token()});
  Future closed = start(session, spin);
  spinner.wait_until_spinning(session);
  stop.request_stop();
  BOOST_TEST(fails([&] { cancelled.get(); }, Code::Cancelled));
  session.close();
  BOOST_TEST(fails([&] { closed.get(); }, Code::Cancelled));
}

BOOST_DATA_TEST_CASE(other_runs_go_on_and_their_writes_are_seen, kModes, mode) {
  Spinner spinner(mode.kind);
  const Output spin = spinner.spin();
  const Session session(spinner.graph, mode.options());
  session.run(spinner.graph.initializer());
  std::array runs{start(session, spin), start(session, spin)};
  spinner.wait_until_spinning(session);
  session.run(assign(spinner.is_open, true));
  for (Future& run : runs) BOOST_TEST(run.get()[0].item<int32_t>() == 1);
}

BOOST_DATA_TEST_CASE(an_op_of_the_same_step_can_end_one, kModes, mode) {
  Spinner spinner(mode.kind);
  const Output spin = spinner.spin();
  const Output holds = spinner.graph.placeholder<bool>({});
  const Operation check = assert_that(holds, {"it does not hold"});
  const Operation open = assign(spinner.is_open, holds);
  const Session session(spinner.graph, mode.options());
  session.run(spinner.graph.initializer());
  const auto run = [&](bool value) {
    session.run({{holds, Tensor::scalar(value)}}, {}, {spin, check, open});
  };
  BOOST_TEST(fails([&] { run(false); }, Code::InvalidArgument, {"it does not hold"}));
  run(true);
}

BOOST_DATA_TEST_CASE(runs_that_take_turns_keep_their_own_memory, kModes, mode) {
  constexpr int kRuns = 12;
  Graph graph;
  const Variable is_open = graph.variable(false, "is_open", {.kind = mode.kind});
  const Variable arrived = graph.variable(0, "arrived", {.kind = mode.kind});
  const Output x = graph.placeholder<int32_t>({-1});
  const auto body = [&](const Outputs& v) {
    const Operation arrive = assign_add(arrived, cast<int32_t>(equal(v[0], 0)));
    return Outputs{after(arrive, v[0] + 1), v[1] + (x * 2)};
  };
  const Outputs results = while_loop([&](const Outputs&) { return ~is_open; }, body, {0, x});
  const Session session(graph, mode.options());
  session.run(graph.initializer());
  const Step step = session.prepare({.feeds = {x}, .fetches = {results[0], results[1]}});
  std::vector<Future> runs;
  for (int k = 0; k < kRuns; ++k)
    runs.push_back(step.future({Tensor::full<int32_t>({600 + (k * 50)}, k)}));
  while (session.eval(arrived).item<int32_t>() < kRuns) std::this_thread::yield();
  session.run(assign(is_open, true));
  for (int k = 0; k < kRuns; ++k) {
    const std::vector<Tensor> got = runs[k].get();
    const int32_t expected = k * (1 + (2 * got[0].item<int32_t>()));
    BOOST_TEST(matches(got[1], Tensor::full<int32_t>({600 + (k * 50)}, expected)));
  }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(critical_sections)

BOOST_DATA_TEST_CASE(runs_sections_and_iterations_exclude_each_other, kModes, mode) {
  constexpr int kRuns = 100;
  Graph graph;
  const Variable count = graph.variable(0, "count", {.kind = mode.kind});
  const CriticalSection section(graph);
  const auto once = [&] { return section.execute([&] { return increment(count); })[0]; };
  const Output in_loop = repeat(graph.constant(5), 0, [&](const Output& i, const Output& y) {
    return y + cond(i > 1, once, [&] { return i; });
  });
  SessionOptions options = mode.options();
  options.shuffle_seed = 3;
  const Session session(graph, options);
  session.run(graph.initializer());
  const Step step = session.prepare({.targets = {once(), once(), in_loop}});
  std::vector<Future> runs;
  for (int i = 0; i < kRuns; ++i) runs.push_back(step.future());
  for (Future& run : runs) run.get();
  BOOST_TEST(session.eval(count).item<int32_t>() == kRuns * 5);
}

BOOST_DATA_TEST_CASE(one_section_may_need_the_result_of_another, kModes, mode) {
  Graph graph;
  const Variable count = graph.variable(1, "count", {.kind = mode.kind});
  const CriticalSection section(graph);
  const auto twice = [&](const Output&, const Output& y) {
    return section.execute([&] { return increment(count, y); })[0];
  };
  const Output one = graph.constant(1);
  const Output y = repeat(graph.constant(8), twice(one, twice(one, one)), twice);
  SessionOptions options = mode.options();
  options.shuffle_seed = 4;
  const Session session(graph, options);
  for (int round = 0; round < 20; ++round) {
    session.run(graph.initializer());
    BOOST_TEST(session.eval(y, {}, {.timeout = 1min}).item<int32_t>() == 1024);
  }
}

BOOST_DATA_TEST_CASE(an_error_frees_the_mutex, kModes, mode) {
  Graph graph;
  const Output n = graph.placeholder<int32_t>({});
  const Output y = CriticalSection(graph).execute([&] { return Outputs{12 / n}; })[0];
  const Session session(graph, mode.options());
  const Step step = session.prepare({.feeds = {n}, .fetches = {y}});
  std::vector<Future> runs;
  for (int i = 0; i < 20; ++i) runs.push_back(step.future({integer(i % 2)}, {.timeout = 1min}));
  for (int i = 0; i < 20; i += 2) {
    BOOST_TEST(fails([&] { runs[i].get(); }, Code::InvalidArgument));
    BOOST_TEST(runs[i + 1].get()[0].item<int32_t>() == 12);
  }
}

BOOST_DATA_TEST_CASE(waiters_and_the_holder_can_be_stopped, kModes, mode) {
  Spinner spinner(mode.kind);
  const CriticalSection section(spinner.graph);
  const Output hold = section.execute([&] { return Outputs{spinner.spin()}; })[0];
  const Output pass = section.execute([&] { return Outputs{spinner.graph.constant(7)}; })[0];
  const Session session(spinner.graph, mode.options());
  session.run(spinner.graph.initializer());
  std::stop_source stop_holder;
  std::stop_source stop_waiter;
  Future holder = start(session, hold, {.cancel = stop_holder.get_token()});
  spinner.wait_until_spinning(session);
  Future impatient = start(session, pass, {.cancel = stop_waiter.get_token()});
  Future patient = start(session, pass);
  BOOST_TEST(fails([&] { session.eval(pass, {}, {.timeout = 10ms}); }, Code::DeadlineExceeded));
  stop_waiter.request_stop();
  BOOST_TEST(fails([&] { impatient.get(); }, Code::Cancelled));
  BOOST_TEST((patient.wait_for(0s) == std::future_status::timeout));
  stop_holder.request_stop();
  BOOST_TEST(fails([&] { holder.get(); }, Code::Cancelled));
  BOOST_TEST(patient.get()[0].item<int32_t>() == 7);

  BOOST_TEST(fails([&] { session.eval(hold, {}, {.timeout = 10ms}); }, Code::DeadlineExceeded));
  BOOST_TEST(session.eval(pass, {}, {.timeout = 1min}).item<int32_t>() == 7);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_DATA_TEST_CASE(steps_that_update_variables_in_opposite_orders_do_not_deadlock, kModes, mode) {
  constexpr int kRuns = 100;
  Graph graph;
  std::vector<Variable> counts;
  for (int i = 0; i < 20; ++i) counts.push_back(graph.variable(0, "count", {.kind = mode.kind}));
  SessionOptions options = mode.options();
  options.shuffle_seed = 5;
  const Session session(graph, options);
  session.run(graph.initializer());
  std::vector<Step> steps;
  for (int direction = 0; direction < 2; ++direction) {
    Output one = graph.constant(1);
    for (const Variable& count : counts) one = after(assign_add(count, one), one);
    steps.push_back(session.prepare({.targets = {one}}));
    std::ranges::reverse(counts);
  }
  std::vector<Future> runs;
  for (int i = 0; i < kRuns; ++i) runs.push_back(steps[i % 2].future());
  for (Future& run : runs) run.get();
  for (const Variable& count : counts) BOOST_TEST(matches(session.eval(count), integer(kRuns)));
}

}  // namespace tactor::test
