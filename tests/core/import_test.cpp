#include <tactor/graph.hpp>
#include <tactor/ops.hpp>

#include <algorithm>

#include "tests/support.hpp"

namespace tactor::test {
namespace {

constexpr Code kBad = Code::InvalidArgument;

NodeDef source(std::string name) {
  return {.name = std::move(name),
          .op = "Placeholder",
          .attrs = {{"dtype", DType::Float}, {"shape", Shape{2}}}};
}

/// n0 <- n1 <- ..., with the consumers first.
GraphDef chain(int length) {
  GraphDef def;
  for (int i = length - 1; i > 0; --i) {
    def.nodes.push_back({"n" + std::to_string(i), "Neg", {"n" + std::to_string(i - 1)}});
  }
  def.nodes.push_back(source("n0"));
  return def;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(graph_import)

BOOST_AUTO_TEST_CASE(nodes_may_come_in_any_order) {
  Graph built;
  const Output x = built.placeholder<float>({-1, 4});
  const Variable w = built.variable(Tensor::zeros<float>({2, 5}), "w");
  const BuildScope scope = built.control_dependencies({assert_positive(x)});
  reduce_max(matmul(split(x, 2, 1)[1], w), 0);
  GraphDef def = built.to_graph_def();
  std::mt19937 random(4);
  for (int round = 0; round < 10; ++round) {
    std::ranges::shuffle(def.nodes, random);
    const Graph imported(def);
    BOOST_TEST(imported.size() == built.size());
    for (const Operation& original : built.operations()) {
      const Node& node = imported.operation(original.name()).node();
      BOOST_REQUIRE(node.inputs.size() == original.node().inputs.size());
      BOOST_TEST(node.control_inputs.size() == original.node().control_inputs.size());
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        BOOST_TEST(node.inputs[i].name() == original.node().inputs[i].name());
        BOOST_TEST(node.inputs[i].node().id < node.id);
      }
      for (const Output& output : original.outputs()) {
        BOOST_TEST(imported.output(output.name()).shape() == output.shape());
      }
    }
    BOOST_TEST(imported.variables().at(0).initializer().name() == "w/Assign");
  }
}

BOOST_AUTO_TEST_CASE(a_deep_chain_needs_no_deep_stack) {
  const Graph graph(chain(100000));
  BOOST_TEST(graph.output("n99999").shape() == Shape({2}));
}

BOOST_AUTO_TEST_CASE(a_failed_import_names_the_cause_and_adds_nothing) {
  Graph graph(GraphDef{{source("old")}});
  const auto refuses = [&](std::vector<NodeDef> nodes,
                           std::initializer_list<std::string_view> words) {
    nodes.insert(nodes.begin(), source("fine"));
    return fails([&] { graph.import({nodes}); }, kBad, words);
  };
  BOOST_TEST(refuses({source("twin"), source("twin")}, {"two nodes", "'twin'"}));
  BOOST_TEST(refuses({source("old")}, {"two nodes", "'old'"}));
  BOOST_TEST(refuses({source("")}, {"no name"}));
  BOOST_TEST(refuses({{"y", "Neg", {"ghost"}}}, {"Neg 'y'", "'ghost'"}));
  BOOST_TEST(refuses({{"y", "NoOp", {"^ghost"}}}, {"NoOp 'y'", "ghost"}));
  BOOST_TEST(refuses({{"y", "Neg", {"old:-1"}}}, {"Neg 'y'", "old:-1"}));
  BOOST_TEST(refuses({{"y", "Neg", {"y"}}}, {"cycle", "'y' -> 'y'"}));
  BOOST_TEST(refuses({{"p", "Neg", {"r"}}, {"q", "Neg", {"p"}}, {"r", "Neg", {"old", "^q"}}},
                     {"cycle", "'p' -> 'q' -> 'r' -> 'p'"}));
  BOOST_TEST(graph.size() == 1);
  graph.import({{source("fine"), {"y", "AddV2", {"old", "fine:0"}}}});
  BOOST_CHECK(graph.output("y").node().inputs[0] == graph.output("old"));
}

BOOST_AUTO_TEST_CASE(a_long_cycle_is_shown_in_short) {
  GraphDef def = chain(1000);
  def.nodes.back().inputs = {"^n999"};
  BOOST_TEST(fails([&] { return Graph(def); }, kBad, {"cycle", "-> ... ->"}));
}

BOOST_AUTO_TEST_CASE(nodes_that_cannot_run_are_kept_and_written_back) {
  const Graph graph(GraphDef{{source("x"),
                              {"odd", "Teleport", {"x"}, "/cpu:0", {{"range", 3}}},
                              {"second", "Neg", {"x:1"}},
                              {"after", "Neg", {"odd:4"}, "", {{"T", DType::Float}}}}});
  BOOST_CHECK(graph.operation("odd").node().problem->code() == Code::Unimplemented);
  BOOST_CHECK(graph.operation("second").node().problem->code() == kBad);
  BOOST_CHECK(!graph.operation("after").node().problem);
  const GraphDef written = graph.to_graph_def();
  const NodeDef& odd = *std::ranges::find(written.nodes, "odd", &NodeDef::name);
  BOOST_CHECK(odd.op == "Teleport" && odd.device == "/cpu:0" && odd.inputs.at(0) == "x");
  BOOST_TEST(std::get<int64_t>(odd.attrs.at("range")) == 3);
}

BOOST_AUTO_TEST_CASE(built_nodes_avoid_imported_names) {
  Graph graph(GraphDef{{source("Neg"), source("Neg_1")}});
  BOOST_TEST((-graph.output("Neg")).name() == "Neg_2:0");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
