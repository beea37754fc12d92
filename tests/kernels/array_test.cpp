#include <tactor/gradients.hpp>
#include <tactor/ops.hpp>
#include <tactor/session.hpp>

#include <algorithm>
#include <limits>
#include <numeric>

#include "tests/support.hpp"

namespace tactor::test {
namespace {

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

/// 0, 1, 2, ... in row-major order.
Tensor counting(const Shape& shape, DType dtype = DType::Int32) {
  Tensor tensor(DType::Int32, shape);
  const std::span values = tensor.mutable_values<int32_t>();
  std::iota(values.begin(), values.end(), 0);
  return tensor.cast(dtype);
}

Tensor ints(const Shape& shape, const std::vector<int32_t>& values) {
  return Tensor::of(shape, values);
}

/// The tensor of this shape whose element at each place is `value(place)`.
Tensor tabulate(const Shape& shape, const std::function<int64_t(const Dims&)>& value) {
  Tensor tensor(DType::Int32, shape);
  Dims place(shape.rank());
  for (int32_t& element : tensor.mutable_values<int32_t>()) {
    element = static_cast<int32_t>(value(place));
    for (int axis = shape.rank() - 1; axis >= 0 && ++place[axis] == shape[axis]; --axis)
      place[axis] = 0;
  }
  return tensor;
}

int64_t flat_index(const Dims& place, const Shape& shape) {
  int64_t index = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) index = (index * shape[axis]) + place[axis];
  return index;
}

struct Fixture {
  Output unknown(const Shape& shape) { return graph.placeholder<float>(shape); }
  Tensor eval(const Output& x) const { return session.eval(x); }
  int64_t draw(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  }

  /// Up to four axes, mostly short; a long one crosses the tiles that copies are cut into.
  Shape draw_shape() {
    Dims sizes(static_cast<int>(draw(1, 4)));
    for (int64_t& size : sizes) size = draw(1, 5);
    for (int i = 0; i < 2; ++i)
      sizes[draw(0, sizes.size() - 1)] = draw(1, sizes.size() > 2 ? 40 : 200);
    return sizes;
  }
  /// One of each element size.
  DType draw_type() {
    return std::array{DType::Int8, DType::Int16, DType::Float, DType::Int64,
                      DType::Complex128}[draw(0, 4)];
  }

  Graph graph;
  Session session{graph, {.intra_op_parallelism_threads = 3}};
  std::mt19937 random{1};
};

Verdict refuses(const std::function<void()>& action,
                std::initializer_list<std::string_view> words) {
  return fails(action, Code::InvalidArgument, words);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(array_ops, Fixture)

BOOST_AUTO_TEST_CASE(shapes_are_inferred_around_unknown_sizes) {
  const Output x = unknown({-1, 6, 4});
  BOOST_TEST(reshape(x, {-1, 24}).shape() == Shape({-1, 24}));
  BOOST_TEST(expand_dims(x, -1).shape() == Shape({-1, 6, 4, 1}));
  BOOST_TEST(squeeze(x, {0}).shape() == Shape({6, 4}));
  BOOST_TEST(squeeze(x).shape() == Shape::unknown());
  BOOST_TEST(concat({x, unknown({2, 1, -1})}, 1).shape() == Shape({2, 7, 4}));
  BOOST_TEST(concat({x, unknown(Shape::unknown())}, 1).shape() == Shape({-1, -1, 4}));
  BOOST_TEST(stack({x, x}, -1).shape() == Shape({-1, 6, 4, 2}));
  BOOST_TEST(split_sizes(x, {1, -1}, 1)[1].shape() == Shape({-1, 5, 4}));
  BOOST_TEST(slice(x, {1, 2, 0}, {3, -1, -1}).shape() == Shape({3, 4, 4}));
  BOOST_TEST(strided_slice(x, {Index::ellipsis(), {{}, {}, 4}, 0}).shape() == Shape({-1, 2}));
  BOOST_TEST(pad(x, ints({3, 2}, {1, 1, 0, 2, 0, 0})).shape() == Shape({-1, 8, 4}));
  BOOST_TEST(tile(x, {0, 2, 1}).shape() == Shape({0, 12, 4}));
  BOOST_TEST(transpose(x).shape() == Shape({4, 6, -1}));
  BOOST_TEST(gather(x, graph.placeholder<int32_t>({5, 2}), 2, 1).shape() == Shape({5, 6, 2}));
  BOOST_TEST(gather_nd(x, graph.placeholder<int32_t>({-1, 2})).shape() == Shape({-1, 4}));
  BOOST_TEST(one_hot(graph.placeholder<int64_t>({-1}), 10).shape() == Shape({-1, 10}));
  BOOST_TEST(where(x).shape() == Shape({-1, 3}));
}

BOOST_AUTO_TEST_CASE(partly_known_sizes_reach_the_ops_that_take_a_shape) {
  const Output x = unknown({-1, 28, 28});
  const Output shape = shape_of(x);
  BOOST_TEST(reshape(x, stack({strided_slice(shape, {0}), 784})).shape() == Shape({-1, 784}));
  BOOST_TEST(fill(concat({{3}, strided_slice(shape, {{{}, 2}})}, 0), 0.0).shape() ==
             Shape({3, -1, 28}));
  BOOST_TEST(fill(slice(shape, {1}, {2}), 0.0).shape() == Shape({28, 28}));
  BOOST_TEST(range(0, unstack(shape)[2]).shape() == Shape({28}));
  BOOST_TEST(matches(rank_of(x).info().value, Tensor::scalar(3)));
}

BOOST_AUTO_TEST_CASE(integers_that_are_no_sizes_still_stack) {
  const Output fed = graph.placeholder<int64_t>({});
  BOOST_TEST(
      matches(session.eval(stack({kHuge, -7, kHuge, fed}), {{fed, Tensor::scalar<int64_t>(1)}}),
              Tensor::vector<int64_t>({kHuge, -7, kHuge, 1})));
}

BOOST_AUTO_TEST_CASE(strided_slice_indexes_as_numpy_does) {
  const Output x = graph.constant(counting({3, 4}));
  BOOST_TEST(matches(eval(strided_slice(x, {-1})), ints({4}, {8, 9, 10, 11})));
  BOOST_TEST(matches(eval(strided_slice(x, {{1, {}}, {{}, {}, -2}})), ints({2, 2}, {7, 5, 11, 9})));
  BOOST_TEST(matches(eval(strided_slice(x, {Index::new_axis(), Index::ellipsis(), 1})),
                     ints({1, 3}, {1, 5, 9})));
  BOOST_TEST(matches(eval(strided_slice(x, {{2, 1}})), ints({0, 4}, {})));
  BOOST_TEST(matches(eval(strided_slice(x, {{-kHuge, kHuge, kHuge}, {kHuge, {}, -kHuge - 1}})),
                     ints({1, 1}, {3})));
}

BOOST_AUTO_TEST_CASE(transpose_reverses_axes_of_unknown_number) {
  const Output x = graph.placeholder<int32_t>();
  BOOST_TEST(matches(session.eval(transpose(x), {{x, counting({2, 3})}}),
                     ints({3, 2}, {0, 3, 1, 4, 2, 5})));
}

BOOST_AUTO_TEST_CASE(range_rounds_the_product_before_the_sum) {
  BOOST_TEST(eval(range(graph.constant(-1.0), 1.0, 0.1)).values<float>()[10] == 0.0F);
}

BOOST_AUTO_TEST_CASE(errors_name_the_argument_and_the_values) {
  const Output x = unknown({2, 3});
  BOOST_TEST(refuses([&] { reshape(x, {4, -1}); }, {"Reshape", "[2, 3]", "[4, -1]"}));
  BOOST_TEST(refuses([&] { concat({x, unknown({2, 4})}, 0); }, {"axis 0", "part 1", "[2, 4]"}));
  BOOST_TEST(refuses([&] { split(x, 2, 1); }, {"axis 1", "[2, 3]", "2 equal parts"}));
  BOOST_TEST(refuses([&] { unstack(unknown({-1})); }, {"unknown"}));
  BOOST_TEST(refuses([&] { strided_slice(x, {0, 3}); }, {"index 3", "axis 1", "[2, 3]"}));
  BOOST_TEST(refuses([&] { transpose(x, {1, 1}); }, {"perm [1, 1]"}));
  BOOST_TEST(
      refuses([&] { eval(gather(graph.constant(counting({3})), ints({2, 2}, {0, 1, 5, 7}))); },
              {"GatherV2", "indices[1, 0] = 5", "[0, 3)"}));
  BOOST_TEST(refuses(
      [&] { eval(gather_nd(graph.constant(counting({2, 3})), ints({2, 2}, {0, 1, 1, 3}))); },
      {"indices[1] = [1, 3]", "[2, 3]"}));
}

BOOST_AUTO_TEST_CASE(sizes_that_overflow_are_refused) {
  const Output x = unknown({2, 3});
  BOOST_TEST(refuses([&] { reshape(x, {kHuge, kHuge, -1}); }, {"too many"}));
  BOOST_TEST(refuses([&] { tile(x, {kHuge, 1}); }, {"too"}));
  BOOST_TEST(refuses([&] { slice(x, {1, 0}, {kHuge, 1}); }, {"Slice"}));
  BOOST_TEST(refuses([&] { pad(x, Tensor::full({2, 2}, kHuge)); }, {"too large"}));
  BOOST_TEST(refuses([&] { split_sizes(x, {kHuge, kHuge, 4}); }, {"too large"}));
  BOOST_TEST(refuses([&] { range(graph.constant(-kHuge), kHuge); }, {"too many"}));
  BOOST_TEST(refuses([&] { shape_of(unknown({int64_t{1} << 40})); }, {"int32"}));
}

BOOST_AUTO_TEST_CASE(large_dense_slices_share_memory_and_small_ones_do_not) {
  const Output x = graph.placeholder<int32_t>();
  const Tensor table = counting({100, 100});
  const int32_t* start = table.values<int32_t>().data();
  const auto memory_of = [&](const Output& y) { return session.eval(y, {{x, table}}).data(); };
  BOOST_TEST(memory_of(reshape(x, {-1})) == start);
  BOOST_TEST(memory_of(strided_slice(x, {{50, {}}})) == start + 5000);
  BOOST_TEST(memory_of(split(x, 2)[1]) == start + 5000);
  BOOST_TEST(memory_of(strided_slice(x, {50})) != start + 5000);
}

BOOST_AUTO_TEST_CASE(indices_out_of_range_can_be_ignored) {
  const Attrs ignore{{"bad_indices_policy", std::string("IGNORE")}};
  const Output indices = graph.constant(ints({3, 1}, {2, 3, -1}));
  const Tensor values = ints({3}, {7, 8, 9});
  BOOST_TEST(matches(eval(apply_op("GatherNd", {values, indices}, ignore)), ints({3}, {9, 0, 0})));
  BOOST_TEST(
      matches(eval(apply_op("ScatterNd", {indices, values, {3}}, ignore)), ints({3}, {0, 0, 7})));
}

BOOST_AUTO_TEST_CASE(a_tensor_scatter_does_not_take_the_memory_of_its_updates) {
  const Output fed = graph.placeholder<int32_t>();
  const Output result =
      apply_op("TensorScatterAdd", {ints({3}, {10, 20, 30}), ints({3, 1}, {2, 0, 0}), -fed});
  BOOST_TEST(matches(session.eval(result, {{fed, ints({3}, {1, 2, 3})}}), ints({3}, {5, 20, 29})));
}

BOOST_AUTO_TEST_CASE(scatters_change_a_variable_wholly_or_not_at_all) {
  constexpr int32_t kLowest = std::numeric_limits<int32_t>::min();
  for (const VariableKind kind : {VariableKind::Resource, VariableKind::Reference}) {
    const Variable v = graph.variable(ints({3}, {10, 20, 30}), "v", {.kind = kind});
    const auto divide = [&](const Input& divisors) {
      session.run(add_node(v.is_resource() ? "ResourceScatterDiv" : "ScatterDiv",
                           {v.handle(), {0, 1}, divisors}));
    };
    session.run(v.initializer());
    session.run(scatter_add(v, {0, 2, 0}, {1, 2, 3}));
    session.run(scatter_sub(v, {2}, 5));
    session.run(scatter_update(v, {1}, {kLowest}));
    BOOST_TEST(matches(session.eval(v), ints({3}, {14, kLowest, 27})));
    BOOST_TEST(
        refuses([&] { session.run(scatter_update(v, {0, 3}, {1, 1})); }, {"indices[1] = 3"}));
    BOOST_TEST(refuses([&] { divide({2, 0}); }, {"division by zero"}));
    BOOST_TEST(matches(session.eval(v), ints({3}, {14, kLowest, 27})));
    divide({-4, -1});
    BOOST_TEST(matches(session.eval(v), ints({3}, {-3, kLowest, 27})));
  }
}

BOOST_AUTO_TEST_CASE(a_variables_gradient_counts_how_often_each_element_was_gathered) {
  const Variable v = graph.variable(counting({2, 3}, DType::Float));
  session.run(v.initializer());
  const auto counts = [&](std::string_view op, const Tensor& indices, const Attrs& attrs) {
    const Output picked = apply_op(op, {v.handle(), indices}, attrs);
    return eval(gradients({picked}, {v})[0]).cast(DType::Int32);
  };
  const Tensor pairs = ints({2, 2}, {1, 1, 0, 1});
  BOOST_TEST(matches(counts("ResourceGather", pairs, {}), ints({2, 3}, {1, 1, 1, 3, 3, 3})));
  BOOST_TEST(matches(counts("ResourceGather", pairs, {{"batch_dims", 1}}),
                     ints({2, 3}, {0, 2, 0, 1, 1, 0})));
  BOOST_TEST(matches(counts("ResourceGatherNd", pairs, {}), ints({2, 3}, {0, 1, 0, 0, 1, 0})));
}

BOOST_AUTO_TEST_CASE(transposes_and_reversals_follow_their_definitions) {
  for (int trial = 0; trial < 60; ++trial) {
    const Shape shape = draw_shape();
    const DType dtype = draw_type();
    const Output x = graph.constant(counting(shape, dtype));
    Dims order(shape.rank());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    const Output moved = transpose(x, order);
    const Tensor transposed = tabulate(moved.shape(), [&](const Dims& place) {
      Dims source = place;
      for (int axis = 0; axis < shape.rank(); ++axis) source[order[axis]] = place[axis];
      return flat_index(source, shape);
    });
    const Tensor reversed = tabulate(shape, [&](Dims place) {
      place[order[0]] = shape[order[0]] - 1 - place[order[0]];
      return flat_index(place, shape);
    });
    BOOST_TEST_CONTEXT(shape << " by " << to_string(order) << " of " << to_string(dtype)) {
      BOOST_TEST(matches(eval(moved), transposed.cast(dtype)));
      BOOST_TEST(matches(eval(reverse(x, {order[0]})), reversed.cast(dtype)));
    }
  }
}

BOOST_AUTO_TEST_CASE(the_channels_of_images_separate_and_interleave) {
  for (const int64_t channels : {2, 3, 4}) {
    for (const DType dtype : {DType::UInt8, DType::Float, DType::Double}) {
      const Tensor pixels = counting({2, 5001, channels}, dtype);
      const Tensor planes = tabulate({2, channels, 5001}, [&](const Dims& place) {
        return flat_index({place[0], place[2], place[1]}, pixels.shape());
      });
      const Output separated = transpose(graph.constant(pixels), {0, 2, 1});
      BOOST_TEST(matches(eval(separated), planes.cast(dtype)));
      BOOST_TEST(matches(eval(transpose(separated, {0, 2, 1})), pixels));
    }
  }
}

BOOST_AUTO_TEST_CASE(padding_splitting_and_joining_follow_their_definitions) {
  for (int trial = 0; trial < 30; ++trial) {
    const Shape shape = draw_shape();
    const DType dtype = draw_type();
    const Tensor whole = counting(shape, dtype);
    const Output x = graph.constant(whole);
    const Tensor paddings = tabulate({shape.rank(), 2}, [&](const Dims&) { return draw(0, 2); });
    const Output padded = pad(x, paddings, -1);
    const Tensor expected = tabulate(padded.shape(), [&](Dims place) -> int64_t {
      for (int axis = 0; axis < shape.rank(); ++axis) {
        place[axis] -= paddings.values<int32_t>()[2 * axis];
        if (place[axis] < 0 || place[axis] >= shape[axis]) return -1;
      }
      return flat_index(place, shape);
    });
    const int64_t axis = draw(0, shape.rank() - 1);
    const int64_t cut = draw(0, shape[axis]);
    const std::vector<Output> parts = split_sizes(x, {cut, 0, -1}, axis);
    const Tensor tail = tabulate(parts[2].shape(), [&](Dims place) {
      place[axis] += cut;
      return flat_index(place, shape);
    });
    BOOST_TEST_CONTEXT(shape << " along " << axis << " of " << to_string(dtype)) {
      BOOST_TEST(matches(eval(padded), expected.cast(dtype)));
      BOOST_TEST(matches(eval(parts[2]), tail.cast(dtype)));
      BOOST_TEST(matches(eval(concat({parts.begin(), parts.end()}, axis)), whole));
    }
  }
}

BOOST_AUTO_TEST_CASE(gather_undoes_unique_and_scatter_undoes_where) {
  const Tensor values = tabulate({5000}, [&](const Dims&) { return draw(-700, 700) * draw(0, 1); });
  const Operation unique = add_node("Unique", {graph.constant(values)});
  BOOST_TEST(matches(eval(gather(unique.output(0), unique.output(1))), values));
  std::vector sorted(values.values<int32_t>().begin(), values.values<int32_t>().end());
  std::ranges::sort(sorted);
  BOOST_TEST(eval(unique.output(0)).size() ==
             std::unique(sorted.begin(), sorted.end()) - sorted.begin());

  const Tensor cube = values.reshaped({50, 25, 4});
  const Output places = where(graph.constant(cube));
  BOOST_TEST(matches(eval(scatter_nd(places, gather_nd(cube, places), {50, 25, 4})), cube));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
