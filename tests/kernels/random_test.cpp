#include <tactor/ops.hpp>
#include <tactor/session.hpp>

#include <cstring>

#include "tests/support.hpp"

// Numbers said to be TensorFlow's come from its version 2.19, in graph mode.
namespace tactor::test {
namespace {

Tensor floats(const std::vector<float>& values) { return Tensor::vector(values); }

/// The sum of each 32-bit word times its position, counted from 1.
uint64_t checksum(const Tensor& tensor) {
  std::vector<uint32_t> words(tensor.size_in_bytes() / sizeof(uint32_t));
  std::memcpy(words.data(), tensor.data(), tensor.size_in_bytes());
  uint64_t sum = 0;
  for (uint64_t i = 0; i < words.size(); ++i) sum += (i + 1) * words[i];
  return sum;
}

struct Fixture {
  Graph graph;
  Session session{graph};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(random_ops, Fixture)

BOOST_AUTO_TEST_CASE(each_session_goes_through_tensorflows_stream) {
  graph.set_seed(1);
  const Output x = random_uniform(graph, {3}, 0, 1, {.seed = 2});
  const Tensor first = floats({0.40639675F, 0.8575996F, 0.05539584F});
  BOOST_TEST(matches(session.eval(x), first));
  BOOST_TEST(matches(Session(graph).eval(x), first));
  BOOST_TEST(matches(session.eval(identity(x)), floats({0.16840732F, 0.88910615F, 0.53549695F})));
}

BOOST_AUTO_TEST_CASE(seeds_are_derived_as_in_tensorflow) {
  const auto draw = [&](std::optional<int64_t> seed) {
    return session.eval(random_uniform(graph, {2}, 0, 1, {.seed = seed}));
  };
  BOOST_TEST(matches(draw(-3), floats({0.11472547F, 0.24909556F})));
  graph.set_seed(7);
  BOOST_TEST(matches(draw({}), floats({0.7537285F, 0.0779376F})));
  BOOST_TEST(matches(draw(9), floats({0.5363449F, 0.47323656F})));
  BOOST_TEST(matches(draw({}), floats({0.46037483F, 0.9285182F})));
  graph.set_seed(0);
  BOOST_TEST(matches(draw(0), floats({0.019757032F, 0.0070421696F})));
}

BOOST_AUTO_TEST_CASE(builders_give_tensorflows_numbers) {
  graph.set_seed(1);
  BOOST_TEST(matches(session.eval(random_uniform(graph, {3}, -2, 3, {.seed = 2})),
                     floats({0.031983852F, 2.2879982F, -1.7230208F}), 0, 1e-6));
  BOOST_TEST(matches(session.eval(random_uniform(graph, {5}, -5, 100, {DType::Int64, 2})),
                     Tensor::vector<int64_t>({89, 6, 52, 21, 58})));
  BOOST_TEST(matches(session.eval(random_normal(graph, {3}, 1, 2, {.seed = 2})),
                     floats({-1.0935585F, 2.679409F, 3.4716728F}), 1e-6));
  BOOST_TEST(matches(
      session.eval(truncated_normal(graph, {3}, 0, 0.5, {DType::Double, 2})),
      Tensor::vector<double>({0.29052938564129, -0.7787145568386795, -0.5647922546161596}), 1e-14));
  BOOST_TEST(matches(session.eval(random_shuffle(range(graph.constant(0), 8), 2)),
                     Tensor::vector<int32_t>({7, 4, 2, 0, 3, 6, 1, 5})));
  const Output logits = graph.constant(Tensor::of<float>({2, 3}, {0, 1, 2, 3, 0, 3}));
  BOOST_TEST(matches(session.eval(multinomial(logits, 4, 2)),
                     Tensor::of<int64_t>({2, 4}, {1, 2, 1, 1, 2, 2, 2, 2})));
  const Output ones = graph.constant(Tensor::full({8}, 1.0F));
  const Tensor dropped = floats({0, 2, 0, 0, 0, 0, 2, 0});
  BOOST_TEST(matches(session.eval(dropout(ones, 0.5, 2)), dropped));
  const Output rate = graph.placeholder<float>({});
  BOOST_TEST(
      matches(session.eval(dropout(ones, rate, 2), {{rate, Tensor::scalar(0.5F)}}), dropped));
}

BOOST_AUTO_TEST_CASE(long_draws_are_tensorflows_to_the_bit_on_any_number_of_threads) {
  const auto check = [&](std::string_view op, DType dtype, uint64_t expected) {
    const Output x =
        graph.add(op, {{100003}}, {{"dtype", dtype}, {"seed", 1}, {"seed2", 2}}).output();
    for (const int threads : {1, 3}) {
      BOOST_TEST_INFO(op << " of " << to_string(dtype) << " on " << threads);
      BOOST_TEST(checksum(Session(graph, {.intra_op_parallelism_threads = threads}).eval(x)) ==
                 expected);
    }
  };
  check("RandomUniform", DType::Float, 0x490ed78bcf5263e4U);
  check("RandomUniform", DType::Double, 0xbf3491702c1e27eaU);
  check("RandomStandardNormal", DType::Float, 0x9423fb7d8009e4c0U);
  check("TruncatedNormal", DType::Float, 0x93407c5e6c548d32U);
  check("RandomStandardNormal", DType::Double, 0x542cdd2e127a696fU);
  check("TruncatedNormal", DType::Double, 0x517770472f0dbfdeU);
}

BOOST_AUTO_TEST_CASE(ops_without_seeds_differ_between_nodes_runs_and_sessions) {
  const Output a = random_uniform(graph, {8});
  const Output b = random_uniform(graph, {8});
  const std::vector<Tensor> first = session.run({}, {a, b});
  BOOST_TEST(!identical(first[0], first[1]));
  BOOST_TEST(!identical(first[0], session.eval(a)));
  BOOST_TEST(!identical(first[0], Session(graph).eval(a)));
}

BOOST_AUTO_TEST_CASE(dropout_keeps_the_mean_at_sizes_known_only_when_it_runs) {
  const Output x = graph.placeholder<float>({-1, 100});
  const Output y = dropout(x, 0.2, 1);
  BOOST_TEST(y.shape() == x.shape());
  // Each element has variance 0.25, so the mean of 100,000 has a deviation of 0.0016.
  BOOST_TEST(matches(session.eval(reduce_mean(y), {{x, Tensor::full({1000, 100}, 1.0F)}}),
                     Tensor::scalar(1.0F), 0, 0.008));
  BOOST_TEST((dropout(x, 0) == x));
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused) {
  const Output x = graph.placeholder<float>({2, 0});
  const auto refuses = [](const std::function<void()>& action, std::string_view words) {
    return fails(action, Code::InvalidArgument, {words});
  };
  BOOST_TEST(refuses([&] { dropout(x, 1); }, "rate must be in [0, 1), but is 1"));
  BOOST_TEST(refuses([&] { dropout(graph.constant(1), 0.5); }, "int32"));
  BOOST_TEST(refuses([&] { random_normal(graph, {2, -1}); }, "negative size: [2, -1]"));
  BOOST_TEST(refuses([&] { multinomial(x, 1); }, "at least one class"));
  BOOST_TEST(refuses([&] { session.eval(random_uniform(graph, {2}, 5, 5, {DType::Int32})); },
                     "minval 5 must be less than maxval 5"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
