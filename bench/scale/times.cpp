#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>

#include "measure.hpp"
#include "models.hpp"
#include "tables.hpp"

namespace tactor::bench {
namespace {

using Builder = Graph (*)(int nodes);

/// A row for a step that does `units` of something.
void print_cost(const std::string& title, const Graph& graph, const Tensor& x, int units) {
  in_own_process(title, [&] {
    const Session plain_session(graph, {.optimize = false});
    const Session optimised_session(graph);
    const Step plain = prepare(plain_session);
    const Step optimised = prepare(optimised_session);
    const auto expected = plain.run({x})[0].item<float>();
    const auto actual = optimised.run({x})[0].item<float>();
    if (!(std::abs(actual - expected) <= 1e-4 * std::abs(expected)))
      throw std::runtime_error(fmt::format("the answers differ: {} and {}", actual, expected));
    const double off = median_seconds([&] { plain.run({x}); }) / units;
    const double on = median_seconds([&] { optimised.run({x}); }) / units;
    fmt::print("| {} | {:.1f} | {:.1f} |\n", title, 1e9 * off, 1e9 * on);
  });
}

void print_size(std::string_view name, Builder build, int nodes, bool optimize) {
  Stopwatch watch;
  std::optional<Graph> built = build(nodes);
  const double building = watch.lap();
  GraphDef def = built->to_graph_def();
  built.reset();
  watch.lap();
  const Graph graph(def);
  const double importing = watch.lap();
  def = {};

  const Session session(graph, {.optimize = optimize});
  const Tensor x = Tensor::scalar(0.75F);
  watch.lap();
  const Step step = prepare(session);
  step.run({x});
  const double planning = watch.lap();
  const double running = median_seconds([&] { step.run({x}); });
  fmt::print("| {} | {} | {} | {:.1f} | {:.1f} | {:.1f} | {:.3f} | {:.0f} |\n", name, nodes,
             optimize ? "on" : "off", 1e3 * building, 1e3 * importing, 1e3 * planning,
             1e3 * running, peak_megabytes());
}

/// These two give the seconds for a step, on average over the same feeds.
double time_in_turn(const std::vector<Tensor>& feeds, bool optimize) {
  const Session session(perceptron(), {.optimize = optimize});
  const Step step = prepare(session);
  const auto run_all = [&] {
    for (const Tensor& feed : feeds) step.run({feed});
  };
  return median_seconds(run_all) / static_cast<double>(feeds.size());
}

double time_each_alone(const std::vector<Tensor>& feeds) {
  constexpr int kRuns = 50;
  const Graph graph = perceptron();
  double total = 0;
  for (const Tensor& feed : feeds) {
    const Session session(graph);
    const Step step = prepare(session);
    for (int run = 0; run < kRuns; ++run) step.run({feed});
    Stopwatch watch;
    for (int run = 0; run < kRuns; ++run) step.run({feed});
    total += watch.lap() / kRuns;
  }
  return total / static_cast<double>(feeds.size());
}

}  // namespace

void print_costs() {
  constexpr int kIterations = 10'000;
  fmt::print("| a warm step of scalar ops | optimiser off, ns | on, ns |\n|---|--:|--:|\n");
  const Tensor x = Tensor::scalar(0.75F);
  for (const int nodes : {100, 10'000}) {
    print_cost(fmt::format("chain of {}, per op", nodes), chain(nodes), x, nodes);
    print_cost(fmt::format("{} side by side, per op", nodes), wide(nodes), x, nodes);
  }
  const Tensor count = Tensor::scalar(kIterations);
  print_cost("loop, per iteration", loop(false), count, kIterations);
  print_cost("loop with a branch, per iteration", loop(true), count, kIterations);
}

void print_sizes(int most_nodes) {
  fmt::print(
      "| graph | nodes | optimiser | build, ms | import, ms | plan and first run, ms "
      "| warm step, ms | peak memory, MB |\n|---|--:|---|--:|--:|--:|--:|--:|\n");
  const auto print_rows = [most_nodes](std::string_view name, Builder build) {
    for (const bool optimize : {true, false}) {
      for (int64_t nodes = 1000; nodes <= most_nodes; nodes *= 10) {
        in_own_process(fmt::format("{} of {} nodes", name, nodes),
                       [&] { print_size(name, build, static_cast<int>(nodes), optimize); });
      }
    }
  };
  print_rows("chain", chain);
  print_rows("random DAG", random_dag);
}

void print_shapes() {
  fmt::print(
      "| perceptron, rows fed | fixed shapes, µs | another shape each step, µs "
      "| the same, optimiser off, µs |\n|---|--:|--:|--:|\n");
  for (const int most_rows : {4, 32, 256}) {
    in_own_process("changing shapes", [&] {
      std::vector<Tensor> feeds;
      for (int64_t rows = 1; rows <= most_rows; ++rows)
        feeds.push_back(Tensor::full({rows, kPerceptronWidth}, 0.5F));
      std::ranges::shuffle(feeds, std::mt19937(1));
      const double fixed = time_each_alone(feeds);
      const double changing = time_in_turn(feeds, true);
      const double plain = time_in_turn(feeds, false);
      fmt::print("| 1 to {} | {:.1f} | {:.1f} | {:.1f} |\n", most_rows, 1e6 * fixed, 1e6 * changing,
                 1e6 * plain);
    });
  }
}

}  // namespace tactor::bench
