#include <tactor/graph_io.hpp>

#include "tests/runtime/fixtures.hpp"

namespace tactor::test {
namespace {

constexpr Code kBad = Code::InvalidArgument;

struct BadInputFixture : HookedGraph {
  void open(const Mode& mode) {
    v = graph.variable(floats({1, 2, 3}), "v", {.kind = mode.kind});
    session = Session(graph, mode.options());
    session.run(graph.initializer());
  }

  /// Whether `action` fails this way every time, and leaves the session and `v` as they were.
  Verdict refuses(const std::function<void()>& action, Code code,
                  std::initializer_list<std::string_view> words) {
    for (int attempt = 0; attempt < 2; ++attempt) {
      if (Verdict verdict = fails(action, code, words); !verdict) return verdict;
    }
    return matches(session.eval(v + x, {{x, floats({1, 1, 1})}}), floats({2, 3, 4}));
  }

  Output x = graph.placeholder<float>({-1}, "x");
  Output n = graph.placeholder<int32_t>({}, "n");
  Variable v;
  Session session{graph};
};

}  // namespace

BOOST_AUTO_TEST_SUITE(bad_input)

BOOST_DATA_TEST_CASE_F(BadInputFixture, missing_and_unfit_feeds, kModes, mode) {
  open(mode);
  const Output y = x * cast<float>(n);
  const Step step = session.prepare({.feeds = {x}, .fetches = {-x}});
  BOOST_TEST(refuses([&] { session.eval(y); }, kBad, {"'x' (float32 [?])", "'n' (int32 [])"}));
  BOOST_TEST(refuses([&] { step.run({Tensor::vector<double>({1})}); }, kBad,
                     {"'x'", "float32", "float64"}));
  BOOST_TEST(
      refuses([&] { step.run({Tensor::zeros<float>({2, 2})}); }, kBad, {"'x'", "[?]", "[2, 2]"}));
  BOOST_TEST(refuses([&] { step.run({Tensor()}); }, kBad, {"'x'"}));
  BOOST_TEST(refuses([&] { step.future().get(); }, kBad, {"1 feeds", "0 tensors"}));
  BOOST_TEST(refuses([&] { session.prepare({.feeds = {x, "x"}}); }, kBad, {"'x:0'", "twice"}));
}

BOOST_DATA_TEST_CASE_F(BadInputFixture, names_that_the_graph_lacks, kModes, mode) {
  open(mode);
  Graph other;
  const Output foreign = other.constant(1, "foreign");
  BOOST_TEST(refuses([&] { session.eval("nobody"); }, Code::NotFound, {"'nobody'"}));
  BOOST_TEST(refuses([&] { session.run("nobody"); }, Code::NotFound, {"'nobody'"}));
  BOOST_TEST(refuses([&] { session.eval("init"); }, kBad, {"'init'", "no output"}));
  BOOST_TEST(refuses([&] { session.eval(foreign); }, kBad, {"'foreign'", "another graph"}));
  BOOST_TEST(refuses([&] { session.eval(Output()); }, kBad, {"empty"}));
}

BOOST_DATA_TEST_CASE_F(BadInputFixture, shapes_that_clash_only_at_run_time, kModes, mode) {
  open(mode);
  const std::vector<Feed> pair{{x, floats({1, 2})}};
  for (const Operation& op : {Operation(v + x), assign(v, x), assign_add(v, x)}) {
    BOOST_TEST(refuses([&] { session.run(pair, {}, {op}); }, kBad, {op.name(), "[3]", "[2]"}));
  }
  const Output huge = fill(stack({n, n, 8}), 1.0);
  BOOST_TEST(refuses([&] { session.eval(huge, {{n, Tensor::scalar(1 << 24)}}); },
                     Code::ResourceExhausted, {"Fill"}));
}

BOOST_DATA_TEST_CASE_F(BadInputFixture, an_uninitialised_variable, kModes, mode) {
  open(mode);
  const Variable late = graph.variable(1.0, "late", {.kind = mode.kind});
  const std::initializer_list<std::string_view> words{"'late'", "uninitialised"};
  BOOST_TEST(refuses([&] { session.eval(late); }, Code::FailedPrecondition, words));
  BOOST_TEST(refuses([&] { session.eval(late + 1); }, Code::FailedPrecondition, words));
  BOOST_TEST(refuses([&] { session.run(assign_add(late, 1)); }, Code::FailedPrecondition, words));
  session.run(late.initializer());
  BOOST_TEST(matches(session.eval(late), scalar(1)));
}

BOOST_DATA_TEST_CASE_F(BadInputFixture, an_index_out_of_range, kModes, mode) {
  open(mode);
  const Output indices = stack({0, n});
  for (const Operation& op : {Operation(gather(v, indices)), scatter_update(v, indices, {8, 9})}) {
    BOOST_TEST(refuses([&] { session.run({{n, Tensor::scalar(3)}}, {}, {op}); }, kBad,
                       {op.name(), "[1] = 3", "[0, 3)"}));
  }
}

BOOST_DATA_TEST_CASE_F(BadInputFixture, an_integer_division_by_zero, kModes, mode) {
  open(mode);
  // Long enough for another thread to meet the zero.
  const Output many = range(n, 300000);
  for (const Output& y : {7 / n, 7 % n, floor_div(7, n), 7 / many, graph.constant(7) / 0}) {
    BOOST_TEST(refuses([&] { session.eval(y, {{n, Tensor::scalar(0)}}); }, kBad,
                       {y.node().label(), "division by zero", "7 / 0"}));
  }
}

BOOST_DATA_TEST_CASE_F(BadInputFixture, a_failed_assertion_stops_what_waits_for_it, kModes, mode) {
  open(mode);
  const Operation check = assert_positive(x);
  const Operation guarded = [&] {
    const BuildScope scope = graph.control_dependencies({check});
    return assign(v, x);
  }();
  BOOST_TEST(refuses([&] { session.run({{x, floats({4, -5, 6})}}, {}, {guarded}); }, kBad,
                     {check.node().label(), "[4 -5 6]"}));
}

BOOST_DATA_TEST_CASE_F(BadInputFixture, a_cycle_or_a_damaged_file, kModes, mode) {
  open(mode);
  const GraphDef cycle{{{"hen", "Neg", {"egg"}}, {"egg", "Neg", {"hen"}}}};
  BOOST_TEST(refuses([&] { session.extend(cycle); }, kBad, {"cycle", "'hen'", "'egg'"}));
  const TemporaryFolder folder;
  write_graph_def(folder / "cut.pb", cycle);
  std::filesystem::resize_file(folder / "cut.pb", 9);
  BOOST_TEST(refuses([&] { session.extend(read_graph_def(folder / "cut.pb")); }, kBad, {"cut.pb"}));
}

BOOST_DATA_TEST_CASE_F(BadInputFixture, unsupported_ops_are_listed_if_needed, kModes, mode) {
  open(mode);
  session.extend({{{"a", "Levitate", {"x"}},
                   {"b", "Transmute", {"a"}},
                   {"unused", "Teleport", {"x"}},
                   {"y", "Neg", {"b"}, "", {{"T", DType::Float}}}}});
  const auto needs_both = [&] { session.eval("y", {{x, floats({1})}}); };
  BOOST_TEST(refuses(needs_both, Code::Unimplemented, {"Levitate 'a'", "Transmute 'b'"}));
  BOOST_TEST(!fails(needs_both, Code::Unimplemented, {"Teleport"}));
  BOOST_TEST(matches(session.eval("y", {{"b", floats({2})}}), floats({-2})));
  BOOST_TEST(
      refuses([&] { session.eval("y", {{"b", Tensor::scalar(2)}}); }, kBad, {"Neg 'y'", "int32"}));
}

BOOST_DATA_TEST_CASE_F(BadInputFixture, a_custom_kernel_that_throws, kModes, mode) {
  const Output y = hook(1.0, [](KernelCall&) { throw std::logic_error("my mistake"); });
  const Output slow = endless(1.0);
  open(mode);
  BOOST_TEST(refuses([&] { session.eval(y); }, Code::Internal, {"Hook 'Hook'", "my mistake"}));
  if (mode.threads == 1) return;
  BOOST_TEST(refuses([&] { session.eval(y + slow); }, Code::Internal, {"my mistake"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
