#include "runtime/passes/clusters.hpp"
#include "runtime/plan/liveness.hpp"
#include "tests/runtime/fixtures.hpp"

namespace tactor::test {
namespace {

using Weight = Clusters::Weight;

struct Gates {
  explicit Gates(const StepEnds& ends) : graph(prune(ends)) {}

  Gate of(const Output& tensor) const {
    const auto node = std::ranges::find(graph.nodes, &tensor.node(), &StepNode::node);
    return liveness.gate(Edge{static_cast<int>(node - graph.nodes.begin()), tensor.index()});
  }

  StepGraph graph;
  Liveness liveness{graph};
};

}  // namespace

BOOST_AUTO_TEST_SUITE(analyses)

BOOST_AUTO_TEST_CASE(light_items_join_what_they_need_but_never_make_it_wait) {
  Clusters clusters;
  const int source = clusters.add({}, Weight::Light);
  const int left = clusters.add({source}, Weight::Heavy);
  const int right = clusters.add({source}, Weight::Heavy);
  const int lock = clusters.add({left}, Weight::Alone);
  BOOST_TEST(left != right);
  BOOST_TEST(clusters.add({left, source}, Weight::Light) == left);
  BOOST_TEST(clusters.add({lock}, Weight::Light) != lock);
  const int both = clusters.add({left, right}, Weight::Light);
  BOOST_TEST((both != left && both != right));
  BOOST_TEST(clusters.add({right, left}, Weight::Light) == both);
  const int last = clusters.add({both, left}, Weight::Heavy);
  const std::vector<int> first = clusters.join_chains();
  BOOST_TEST(first[last] == both);
  for (const int group : {left, right, lock, both}) BOOST_TEST(first[group] == group);
}

BOOST_AUTO_TEST_CASE(groups_of_random_graphs_have_no_cycle) {
  constexpr int kItems = 200;
  std::mt19937 random(5);
  for (int round = 0; round < 30; ++round) {
    Clusters clusters;
    std::vector<int> groups;
    std::vector<std::pair<int, int>> edges;
    for (int item = 0; item < kItems; ++item) {
      std::vector<int> needs;
      for (auto count = random() % 4; item > 0 && count > 0; --count) {
        edges.emplace_back(item - 1 - (random() % std::min(item, 1 + round)), item);
        needs.push_back(groups[edges.back().first]);
      }
      groups.push_back(clusters.add(needs, static_cast<Weight>(random() % 5 % 3)));
    }
    // Groups are numbered in an order in which they can run.
    const std::vector<int> first = clusters.join_chains();
    BOOST_TEST(std::ranges::all_of(edges, [&](const auto& edge) {
      return first[groups[edge.first]] <= first[groups[edge.second]];
    }));
  }
}

BOOST_AUTO_TEST_CASE(the_sides_of_a_cond_exclude_each_other_and_add_up) {
  Graph graph;
  const Output p = graph.placeholder<bool>({});
  const Output q = graph.placeholder<bool>({});
  Output both, only_p, merged, neither;
  const auto inner = [&] {
    return merged = cond(q, [&] { return both = ~q; }, [&] { return only_p = ~p; });
  };
  const Output y = cond(p, inner, [&] { return neither = p & q; });
  const Gates gates({.feeds = {p, q}, .fetches = {y}});
  BOOST_TEST(gates.of(y) == kAlways);
  BOOST_TEST(gates.liveness.atoms_of(gates.of(merged)).size() == 1);
  BOOST_TEST(gates.liveness.exclude(gates.of(both), gates.of(only_p)));
  BOOST_TEST(gates.liveness.exclude(gates.of(both), gates.of(neither)));
  BOOST_TEST(!gates.liveness.exclude(gates.of(both), gates.of(merged)));
}

BOOST_AUTO_TEST_CASE(a_loop_is_regular_unless_part_of_it_can_die) {
  Graph graph;
  const Output n = graph.placeholder<int32_t>({});
  Output in_branch;
  const auto loop = [&] {
    return in_branch = repeat(n, n, [](auto& i, auto& z) { return z + i; });
  };
  const Output y = cond(n > 3, loop, [&] { return n; });
  const Gates regular({.feeds = {n}, .fetches = {y}});
  BOOST_TEST(regular.liveness.loop(1).is_regular);
  BOOST_TEST(regular.of(in_branch) == regular.liveness.loop(1).entry);
  BOOST_TEST(regular.of(in_branch) != kAlways);
  BOOST_TEST(regular.of(y) == kAlways);

  const Output fading = repeat(n, n, [](const Output& i, const Output& z) {
    return add_node("Switch", {z, i < 2}).output(1);
  });
  BOOST_TEST(!Gates({.feeds = {n}, .fetches = {fading}}).liveness.loop(1).is_regular);
  for (const Mode& mode : kModes) {
    const Session session(graph, mode.options());
    BOOST_TEST(session.eval(fading, {{n, integer(2)}}).item<int32_t>() == 2);
    BOOST_TEST(fails([&] { session.eval(fading, {{n, integer(5)}}); }, Code::InvalidArgument,
                     {"not taken"}));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
