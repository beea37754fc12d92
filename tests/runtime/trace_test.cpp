#include <tactor/trace.hpp>

#include <fstream>
#include <latch>

#include "tests/runtime/fixtures.hpp"

namespace tactor::test {
namespace {

int count_of(std::string_view part, const std::string& text) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(traces)

BOOST_DATA_TEST_CASE(a_trace_gathers_the_runs_that_name_it, kModes, mode) {
  Graph graph;
  const Output x = graph.placeholder<float>({2});
  const Output y = reduce_sum(apply_op("Softmax", {x}, {}, "shares"));
  const Session session(graph, mode.options());
  const Step step = session.prepare({.feeds = {x}, .fetches = {y}});
  Trace trace;
  step.run({floats({1, 2})}, {.tracer = &trace});
  step.run({floats({1, 2})});
  step.future({floats({1, 2})}, {.tracer = &trace}).get();
  const std::string json = trace.to_json();
  BOOST_TEST(count_of(R"("name":"shares","cat":"Softmax")", json) == 2);
  BOOST_TEST(count_of(R"("cat":"Fused")", json) == (mode.optimize ? 2 : 0));
  BOOST_TEST(count_of("events dropped", json) == 0);
}

BOOST_AUTO_TEST_CASE(the_oldest_spans_make_room) {
  Trace trace(2);
  const auto start = Trace::Clock::now();
  for (const char* name : {"first", "second", "third", "whole"}) trace.record(name, "Op", start);
  BOOST_TEST(trace.size() == 2);
  BOOST_TEST(trace.dropped() == 2);
  const std::string json = trace.to_json();
  BOOST_TEST(count_of("second", json) == 0);
  BOOST_TEST(count_of("2 events dropped", json) == 1);
  // Of two that start together, the one that ends later holds the other.
  BOOST_TEST(count_of("third", json) == 1);
  BOOST_TEST(json.find("whole") < json.find("third"));
  BOOST_TEST(fails([] { Trace{0}; }, Code::InvalidArgument, {"max_events"}));
}

BOOST_AUTO_TEST_CASE(threads_record_while_it_is_read) {
  constexpr int kThreads = 4;
  constexpr int kEach = 1000;
  Trace trace;
  std::latch all_done(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < kEach; ++i) trace.record("node", "Op", Trace::Clock::now());
      all_done.arrive_and_wait();  // A thread that has ended may pass its id on.
    });
  }
  BOOST_TEST(trace.to_json().ends_with("]}\n"));
  threads.clear();
  BOOST_TEST(count_of("\"node\"", trace.to_json()) == kThreads * kEach);
  BOOST_TEST(count_of("thread_name", trace.to_json()) == kThreads);
}

BOOST_AUTO_TEST_CASE(it_is_written_whole_or_names_the_path) {
  const TemporaryFolder folder;
  Trace trace;
  trace.record("node", "Op", Trace::Clock::now());
  trace.write(folder / "trace.json");
  std::ifstream file(folder / "trace.json");
  BOOST_TEST(std::string(std::istreambuf_iterator<char>(file), {}) == trace.to_json());
  BOOST_TEST(fails([&] { trace.write(folder / "absent/t.json"); }, Code::NotFound, {"t.json"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
