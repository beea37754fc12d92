#include <tactor/graph_io.hpp>

#include <fmt/core.h>

#include <ctime>
#include <thread>

#include "measure.hpp"
#include "models.hpp"
#include "tables.hpp"

namespace tactor::bench {
namespace {

Tensor one_row() { return Tensor::full({1, kPerceptronWidth}, 0.5F); }

/// The first tenth of the calls lets the allocator and the pools settle.
void print_growth(std::string_view what, int count, const std::function<void()>& action) {
  for (int done = 0; done < count / 10; ++done) action();
  const double before = resident_megabytes();
  for (int done = 0; done < count; ++done) action();
  fmt::print("| resident memory before and after {} | {:.1f} MB, {:.1f} MB |\n", what, before,
             resident_megabytes());
}

void print_one_session() {
  const Session session(perceptron());
  const Step step = prepare(session);
  const Tensor x = one_row();
  // Through the pool as well, so that its threads have started.
  step.future({x}).get();
  step.run({x});
  fmt::print("| peak resident memory, running a perceptron | {:.1f} MB |\n", peak_megabytes());

  const std::clock_t start = std::clock();
  Stopwatch watch;
  std::this_thread::sleep_for(std::chrono::seconds(2));
  const double busy = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  fmt::print("| CPU while idle | {:.3f}% of a core |\n", 100 * busy / watch.lap());

  print_growth("a million steps", 1'000'000, [&] { step.run({x}); });
}

void print_many_sessions() {
  const std::string model = serialize_graph_def(perceptron().to_graph_def());
  print_growth("1,000 loads, each with a session and a step", 1000, [&] {
    const Session session{Graph(parse_graph_def(model))};
    prepare(session).future({one_row()}).get();
  });
}

}  // namespace

void print_footprint() {
  fmt::print("| footprint | measured |\n|---|--:|\n");
  in_own_process("one session", print_one_session);
  in_own_process("many sessions", print_many_sessions);
}

}  // namespace tactor::bench
