#include <tactor/shape.hpp>

#include "core/shape_math.hpp"
#include "tests/support.hpp"

namespace tactor::test {
namespace {

Shape random_shape(std::mt19937& random) {
  Dims dims(static_cast<int>(random() % 4));
  for (int64_t& size : dims) size = static_cast<int64_t>(random() % 3);
  return dims;
}

/// `shape` with some sizes, or its rank, forgotten.
Shape blurred(std::mt19937& random, const Shape& shape) {
  if (random() % 8 == 0) return Shape::unknown();
  Dims dims = shape.dims();
  for (int64_t& size : dims) size = random() % 3 == 0 ? Shape::kUnknown : size;
  return dims;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(shapes)

BOOST_AUTO_TEST_CASE(sizes_and_ranks_may_be_unknown) {
  const Shape batch{-1, 28, 28};
  BOOST_TEST((batch.rank() == 3 && !batch.is_known() && batch[-1] == 28));
  BOOST_TEST((batch.size() == Shape::kUnknown && batch.size(1, 3) == 784));
  BOOST_TEST(batch.with(0, 0).size() == 0);
  BOOST_TEST(concatenate({2}, batch.slice(0, 2)) == Shape({2, -1, 28}));
  BOOST_TEST(to_string(batch) == "[?, 28, 28]");
  BOOST_TEST((Shape().rank() == 0 && Shape().size() == 1));
  BOOST_TEST((Shape::unknown().rank() == -1 && Shape::unknown()[2] == Shape::kUnknown));
  BOOST_TEST(Shape::unknown() != Shape());
  BOOST_TEST(Shape::unknown(2) == Shape({-1, -1}));
}

BOOST_AUTO_TEST_CASE(a_shape_that_could_overflow_is_refused) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  BOOST_TEST(fails([] { return Shape{2, -2}; }, Code::InvalidArgument, {"negative"}));
  BOOST_TEST(fails([] { return Shape{kHuge, kHuge}; }, Code::InvalidArgument, {"too many"}));
  BOOST_TEST(fails([] { return Shape{0, kHuge, kHuge}; }, Code::InvalidArgument, {"too many"}));
  BOOST_TEST(Shape(Dims(Shape::kMaxRank, 1)).size() == 1);
  BOOST_TEST(fails([] { return Shape(Dims(Shape::kMaxRank + 1, 1)); }, Code::InvalidArgument));
  BOOST_TEST(fails([] { multiply_sizes(kHuge, kHuge); }, Code::InvalidArgument));
  BOOST_TEST(fails([] { normalize_axis(-3, 2); }, Code::InvalidArgument, {"-3", "rank 2"}));
}

BOOST_AUTO_TEST_CASE(broadcasting_follows_numpy) {
  BOOST_CHECK(broadcast_shapes({8, 1, 6, 1}, {7, 1, 5}) == Shape({8, 7, 6, 5}));
  BOOST_CHECK(broadcast_shapes({0, 1}, {1, 3}) == Shape({0, 3}));
  BOOST_CHECK(broadcast_shapes({-1, -1, 1}, {4, 1, -1}) == Shape({4, -1, -1}));
  BOOST_CHECK(!broadcast_shapes({2, 1}, {8, 4, 3}));
  BOOST_CHECK(broadcast_strides({3, 1, 2}, 4) == Dims({0, 2, 0, 1}));
}

BOOST_AUTO_TEST_CASE(partly_known_shapes_never_contradict_the_real_ones) {
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    const Shape a = random_shape(random);
    const Shape b = random_shape(random);
    const Shape vague_a = blurred(random, a);
    const Shape vague_b = blurred(random, b);
    BOOST_TEST_INFO_SCOPE(a << " as " << vague_a << ", " << b << " as " << vague_b);
    BOOST_TEST(merge_shapes(vague_a, blurred(random, a)).value().is_compatible(a));
    BOOST_CHECK(merge_shapes(vague_a, a) == a);
    BOOST_TEST(merge_shapes(a, b).has_value() == (a == b));
    const Shape either = relax_shapes(vague_a, vague_b);
    BOOST_TEST((either.is_compatible(a) && either.is_compatible(b)));
    if (const std::optional<Shape> wide = broadcast_shapes(a, b)) {
      BOOST_TEST(broadcast_shapes(vague_a, vague_b).value().is_compatible(*wide));
    }
  }
}

BOOST_AUTO_TEST_CASE(dims_behave_like_a_vector_past_their_inline_room) {
  std::mt19937 random(3);
  Dims dims;
  std::vector<int64_t> model;
  for (int step = 0; step < 1000; ++step) {
    const auto place = static_cast<int>(random() % (model.size() + 1));
    if (place < dims.size() && random() % 24 < model.size()) {
      dims.erase(place);
      model.erase(model.begin() + place);
    } else {
      dims.insert(place, step);
      model.insert(model.begin() + place, step);
    }
    Dims copy = dims;
    if (step % 2 == 0) dims = std::move(copy);
    BOOST_REQUIRE(std::ranges::equal(dims, model));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
