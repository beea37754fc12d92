#include <tactor/graph.hpp>
#include <tactor/ops.hpp>

#include "tests/support.hpp"

namespace tactor::test {
namespace {

constexpr Code kBad = Code::InvalidArgument;

struct BuilderFixture {
  Graph graph;
  Output x = graph.placeholder<float>({-1, 3}, "x");
  Output n = graph.placeholder<uint8_t>({}, "n");
  Operation a = graph.add("NoOp", {}, {}, "a");
  Operation b = graph.add("NoOp", {}, {}, "b");
};

/// The names of a node's control inputs, run together.
std::string waits_for(const Operation& operation) {
  std::string names;
  for (const Node* control : operation.node().control_inputs) names += control->name;
  return names;
}

const Tensor& second_operand(const Output& result) { return result.node().inputs[1].info().value; }

}  // namespace

BOOST_FIXTURE_TEST_SUITE(builder, BuilderFixture)

BOOST_AUTO_TEST_CASE(attributes_are_inferred_given_or_default) {
  const Node& joined = concat({x, x, x}, 1).node();
  BOOST_TEST(joined.attr<int64_t>("N") == 3);
  BOOST_CHECK(joined.attr<DType>("T") == DType::Float);
  BOOST_CHECK(joined.attr<DType>("Tidx") == DType::Int32);
  const Node& product = graph.add("MatMul", {x, x}, {{"transpose_b", true}}).node();
  BOOST_TEST((product.attr<bool>("transpose_b") && !product.attr<bool>("transpose_a")));
  const Node& both = graph.add("IdentityN", {x, n}).node();
  BOOST_CHECK(both.attr<std::vector<DType>>("T") == std::vector({DType::Float, DType::UInt8}));
}

BOOST_AUTO_TEST_CASE(shapes_are_inferred_through_shape_arithmetic) {
  BOOST_TEST(matmul(x, Tensor::zeros<float>({3, 5})).shape() == Shape({-1, 5}));
  BOOST_TEST(reduce_sum(x, 0).shape() == Shape({3}));
  BOOST_TEST(fill(shape_of(x), 1.0).shape() == Shape({-1, 3}));
  BOOST_TEST(fill(graph.constant({1, 2}) * 2, 1.0).shape() == Shape({2, 4}));
  BOOST_TEST(!(x + graph.placeholder<float>()).shape().has_rank());
}

BOOST_AUTO_TEST_CASE(plain_numbers_take_the_type_of_their_neighbours) {
  BOOST_TEST(matches(second_operand(x * 2), Tensor::scalar(2.0F)));
  BOOST_TEST(matches(second_operand(n + 200), Tensor::scalar<uint8_t>(200)));
  BOOST_TEST(matches(second_operand(cast<double>(x) * 0.1), Tensor::scalar(0.1)));
  BOOST_CHECK((1 - n).dtype() == DType::UInt8);
  BOOST_CHECK(graph.constant(1).dtype() == DType::Int32);
  BOOST_CHECK(graph.constant(1.0).dtype() == DType::Float);
  BOOST_CHECK(graph.constant(int64_t{1} << 40).dtype() == DType::Int64);
  BOOST_CHECK(graph.constant("text").dtype() == DType::String);
  BOOST_CHECK(graph.add("AddV2", {1, 0.5}).output().dtype() == DType::Float);
  BOOST_TEST(fails([&] { return n + 256; }, kBad, {"256 does not fit uint8"}));
  BOOST_TEST(fails([&] { return n + -1; }, kBad, {"-1 does not fit uint8"}));
  BOOST_TEST(fails([&] { return n * 0.5; }, kBad, {"0.5 does not fit uint8"}));
  BOOST_TEST(fails([&] { return x + Tensor::scalar(1.0); }, kBad, {"float32", "float64"}));
}

BOOST_AUTO_TEST_CASE(a_constant_keeps_no_view) {
  std::vector<float> memory{1, 2};
  const Output constant = graph.constant(Tensor::view<float>({2}, memory));
  memory[0] = 9;
  BOOST_TEST(matches(constant.node().attr<Tensor>("value"), Tensor::vector<float>({1, 2})));
}

BOOST_AUTO_TEST_CASE(a_mistake_fails_at_the_line_that_made_it) {
  const Output w = graph.placeholder<float>({4, 2});
  const int size = graph.size();
  BOOST_TEST(fails([&] { graph.add("MatMul", {x, w}, {}, "dense"); }, kBad,
                   {"MatMul 'dense'", "[?, 3]", "[4, 2]"}));
  BOOST_TEST(fails([&] { return x + n; }, kBad, {"AddV2", "float32", "uint8"}));
  BOOST_TEST(fails([&] { exp(n); }, kBad, {"Exp", "uint8"}));
  BOOST_TEST(fails([&] { graph.add("Neg", {x, x}); }, kBad, {"2 inputs"}));
  BOOST_TEST(fails([&] { graph.add("Cast", {x}); }, kBad, {"DstT", "missing"}));
  BOOST_TEST(fails([&] { graph.add("Neg", {x}, {{"speed", 2}}); }, kBad, {"speed"}));
  BOOST_TEST(fails([&] { graph.add("LeakyRelu", {x}, {{"alpha", "big"}}); }, kBad, {"alpha"}));
  BOOST_TEST(fails([&] { graph.add("BiasAddGrad", {x}, {{"data_format", "CHWN"}}); }, kBad,
                   {"CHWN", "NHWC"}));
  BOOST_TEST(fails([&] { graph.add("AddN", {x, x}, {{"N", 3}}); }, kBad, {"N is 3"}));
  BOOST_TEST(fails([&] { graph.add("Assign", {x, x}); }, kBad, {"reference", "x:0"}));
  BOOST_TEST(fails([&] { graph.add("Negate", {x}); }, Code::NotFound, {"Negate"}));
  BOOST_TEST(fails([&] { identity(x, "two words"); }, kBad, {"two words"}));
  BOOST_TEST(fails([&] { return x + Output(); }, kBad, {"empty"}));
  BOOST_TEST(fails([] { add(1, 2); }, kBad, {"Graph::constant"}));
  Graph other;
  BOOST_TEST(fails([&] { return x + other.placeholder<float>(); }, kBad, {"another graph"}));
  BOOST_TEST(fails([&] { const auto scope = other.control_dependencies({a}); }, kBad, {"'a'"}));
  BOOST_TEST(graph.size() == size);
}

BOOST_AUTO_TEST_CASE(names_are_scoped_and_unique) {
  for (const std::string layer : {"layer", "layer_1"}) {
    const BuildScope outer = graph.name_scope("layer");
    BOOST_TEST(relu(x).name() == layer + "/Relu:0");
    BOOST_TEST(relu(x).name() == layer + "/Relu_1:0");
    const BuildScope inner = graph.name_scope("in");
    BOOST_TEST(graph.variable(1.0, "w").name() == layer + "/in/w");
  }
  BOOST_TEST(identity(x, "x_1").name() == "x_1:0");
  BOOST_TEST(identity(x, "x").name() == "x_2:0");
  BOOST_CHECK(graph.output("x") == x && graph.output("x:0") == x && graph.operation("a") == a);
  BOOST_TEST(fails([&] { graph.output("y"); }, Code::NotFound, {"'y'"}));
  BOOST_TEST(fails([&] { graph.output("x:1"); }, kBad, {"no output 1"}));
  BOOST_TEST(fails([&] { graph.output("x:one"); }, kBad, {"x:one"}));
}

BOOST_AUTO_TEST_CASE(nested_control_dependencies_add_up) {
  {
    const BuildScope outer = graph.control_dependencies({a});
    {
      const BuildScope inner = graph.control_dependencies({b, a});
      BOOST_TEST(waits_for(-x) == "ab");
    }
    const BuildScope none_more = graph.control_dependencies({});
    BOOST_TEST(waits_for(-x) == "a");
    BOOST_TEST(waits_for(group({b})) == "ab");
  }
  BOOST_TEST(waits_for(-x) == "");
}

BOOST_AUTO_TEST_CASE(the_empty_marker_clears_control_dependencies) {
  const BuildScope name = graph.name_scope("kept");
  const BuildScope outer = graph.control_dependencies({a});
  {
    const BuildScope cleared = graph.control_dependencies(std::nullopt);
    const Output free = identity(x, "free");
    BOOST_TEST(waits_for(free) == "");
    BOOST_TEST(free.name() == "kept/free:0");
    const BuildScope inner = graph.control_dependencies({b});
    BOOST_TEST(waits_for(-x) == "b");
  }
  BOOST_TEST(waits_for(-x) == "a");
}

BOOST_AUTO_TEST_CASE(control_dependencies_touch_only_ops_constructed_inside) {
  const Output before = -x;
  const Variable early = graph.variable(1.0);
  const Output shared_read = early;
  const BuildScope scope = graph.control_dependencies({a});
  BOOST_TEST(waits_for(square(before)) == "a");
  BOOST_TEST(waits_for(before) == "");
  BOOST_TEST(waits_for(early.value()) == "a");
  BOOST_TEST(waits_for(shared_read) == "");
  BOOST_TEST(waits_for(graph.variable(2.0).initializer()) == "");
}

BOOST_AUTO_TEST_CASE(an_error_inside_a_cond_leaves_no_scope_behind) {
  const Output p = graph.placeholder<bool>({});
  BOOST_TEST(fails([&] { cond(p, [&] { return x + n; }, [&] { return x; }); }, kBad));
  BOOST_TEST(fails([&] { cond(p, [&] { return n; }, [&] { return x; }); }, kBad, {"uint8"}));
  BOOST_TEST(fails([&] { cond(n, [&] { return x; }, [&] { return x; }); }, kBad, {"bool"}));
  const Output after = identity(x, "after");
  BOOST_CHECK(after.name() == "after:0" && after.node().inputs[0] == x);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
