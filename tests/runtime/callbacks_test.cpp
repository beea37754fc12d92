#include <algorithm>
#include <atomic>
#include <latch>

#include "tests/runtime/fixtures.hpp"

namespace tactor::test {
namespace {

using namespace std::chrono_literals;

/// Counts how each of a number of runs ended.
struct Endings {
  explicit Endings(int runs) : counts(runs) {}

  Callback of(int run) {
    return [this, run](const Result& result) {
      ++counts[run];
      if (result.ok() ? result.values()[0].item<int32_t>() != 2 * run
                      : result.error()->code() != Code::Cancelled &&
                            result.error()->code() != Code::DeadlineExceeded) {
        ++wrong;
      }
    };
  }

  bool each_came_once() const {
    return wrong == 0 && std::count(counts.begin(), counts.end(), 1) == std::ssize(counts);
  }

  std::vector<std::atomic<int>> counts;
  std::atomic<int> wrong = 0;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(callbacks)

BOOST_DATA_TEST_CASE(ten_thousand_runs_in_flight_keep_their_own_feeds, kModes, mode) {
  constexpr int kRuns = 10000;
  for (const int admitted : {64, kRuns}) {
    HookedGraph hooked;
    std::latch all_started(1);
    std::latch all_ended(kRuns);
    const Output x = hooked.graph.placeholder<int32_t>({});
    const Output held = hooked.hook(x, [&](KernelCall&) { all_started.wait(); });
    const Variable count = hooked.graph.variable(0, "count", {.kind = mode.kind});
    SessionOptions options = mode.options();
    options.max_runs_in_flight = admitted;
    Endings endings(kRuns);
    Session session(hooked.graph, options);
    session.run(count.initializer());
    const Step step =
        session.prepare({.feeds = {x}, .fetches = {held + x}, .targets = {assign_add(count, 1)}});
    for (int run = 0; run < kRuns; ++run) {
      step.start({Tensor::scalar(run)}, [&, record = endings.of(run)](Result result) {
        record(std::move(result));
        all_ended.count_down();
      });
    }
    all_started.count_down();
    all_ended.wait();
    BOOST_TEST(session.eval(count).item<int32_t>() == kRuns);
    session.close();
    BOOST_TEST(endings.each_came_once());
  }
}

BOOST_DATA_TEST_CASE(every_run_ends_once_whatever_races_with_it, kModes, mode) {
  constexpr int kRuns = 200;
  std::mt19937 random(13);
  Graph graph;
  const Output x = graph.placeholder<int32_t>({});
  const Variable count = graph.variable(0, "count", {.kind = mode.kind});
  const Output doubled = cond(x % 2 > 0, [&] { return x + x; }, [&] { return x * 2; });
  const StepSpec spec{.feeds = {x}, .fetches = {doubled, count}, .targets = {assign_add(count, 1)}};
  SessionOptions options = mode.options();
  options.max_runs_in_flight = 4;
  options.session_inter_op_thread_pool.resize(2);
  for (int round = 0; round < 30; ++round) {
    Endings endings(kRuns);
    std::vector<std::stop_source> sources(kRuns);
    std::atomic<int> started = 0;
    Session session(graph, options);
    session.run(count.initializer());
    const Step step = session.prepare(spec);
    std::jthread canceller([&, closes_at = static_cast<int>(random() % kRuns)] {
      for (int run = 0; run < kRuns; ++run) {
        while (started < run) std::this_thread::yield();
        if (run % 3 == 0) sources[run].request_stop();
        if (run == closes_at) session.close();
      }
    });
    for (int run = 0; run < kRuns; ++run, ++started) {
      const RunOptions limits{.timeout = 1us * (random() % 500),
                              .cancel = sources[run].get_token(),
                              .inter_op_thread_pool = run % 2};
      if (run % 5 != 0) {
        step.start({Tensor::scalar(run)}, endings.of(run), limits);
        continue;
      }
      try {
        endings.of(run)(step.run({Tensor::scalar(run)}, limits));
      } catch (const Error& error) {
        endings.of(run)(error);
      }
    }
    canceller.join();
    session.close();
    BOOST_TEST(endings.each_came_once());
  }
}

BOOST_DATA_TEST_CASE(a_callback_may_destroy_its_session, kModes, mode) {
  constexpr int kRuns = 20;
  for (int round = 0; round < 20; ++round) {
    Graph graph;
    const Output x = graph.placeholder<int32_t>({});
    auto session = std::make_unique<Session>(graph, mode.options());
    std::optional<Step> step = session->prepare({.feeds = {x}, .fetches = {x * 2}});
    Endings endings(kRuns);
    std::latch step_dropped(1);
    const auto all_ended = std::make_shared<std::latch>(kRuns);
    for (int run = 0; run < kRuns; ++run) {
      step->start({Tensor::scalar(run)},
                  [&, run, all_ended, record = endings.of(run)](Result result) {
                    if (run == 0) {
                      step_dropped.wait();
                      session.reset();
                    }
                    record(std::move(result));
                    all_ended->count_down();
                  });
    }
    step.reset();
    step_dropped.count_down();
    all_ended->wait();
    BOOST_TEST((endings.each_came_once() && session == nullptr));
  }
}

BOOST_DATA_TEST_CASE(a_callback_may_block_on_a_run_and_start_the_next, kModes, mode) {
  Graph graph;
  const Output x = graph.placeholder<int32_t>({});
  SessionOptions options = mode.options();
  options.max_runs_in_flight = 1;
  std::promise<int32_t> last;
  Callback carry_on;
  const Session session(graph, options);
  const Step increment = session.prepare({.feeds = {x}, .fetches = {x + 1}});
  carry_on = [&](const Result& result) {
    const Tensor next = increment.run(result.values())[0];
    if (next.item<int32_t>() < 1000) {
      increment.start({next}, carry_on);
    } else {
      last.set_value(next.item<int32_t>());
    }
  };
  std::future<int32_t> reached = last.get_future();
  increment.start({Tensor::scalar(0)}, carry_on);
  BOOST_TEST(reached.get() == 1000);
}

BOOST_DATA_TEST_CASE(closing_waits_for_callbacks_which_never_run_on_the_caller, kModes, mode) {
  Graph graph;
  Session session(graph, mode.options());
  const Step step = session.prepare({});
  std::atomic<int> elsewhere = 0;
  const auto slowly = [&, caller = std::this_thread::get_id()](const Result& /*result*/) {
    std::this_thread::sleep_for(2ms);
    if (std::this_thread::get_id() != caller) ++elsewhere;
  };
  step.start({}, slowly);
  step.start({scalar(1)}, slowly);
  step.run();
  session.close();
  BOOST_TEST(elsewhere == 2);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
