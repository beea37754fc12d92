#include <tactor/tensor.hpp>

#include <cmath>
#include <limits>

#include "core/buffer_pool.hpp"
#include "tests/support.hpp"

namespace tactor::test {
namespace {

std::vector<DType> members(TypeSet types) {
  std::vector<DType> all;
  for (int number = 0; number < 32; ++number) {
    if (types.contains(static_cast<DType>(number))) all.push_back(static_cast<DType>(number));
  }
  return all;
}

Tensor two_by_three() { return Tensor::of<int32_t>({2, 3}, {1, 2, 3, 4, 5, 6}); }

}  // namespace

BOOST_AUTO_TEST_SUITE(tensor)

BOOST_AUTO_TEST_CASE(every_type_has_a_name_and_makes_scalars_and_empty_tensors) {
  BOOST_TEST(members(kValues).size() == 16U);
  for (const DType dtype : members(kValues)) {
    BOOST_TEST_INFO_SCOPE(to_string(dtype));
    BOOST_CHECK(parse_dtype(to_string(dtype)) == dtype);
    const Tensor scalar = Tensor::zeros(dtype, {});
    BOOST_TEST((scalar.rank() == 0 && scalar.size() == 1));
    BOOST_TEST(scalar.size_in_bytes() == size_of(dtype));
    BOOST_TEST(reinterpret_cast<uintptr_t>(scalar.data()) % Buffer::kAlignment == 0U);
    const Tensor empty = Tensor::zeros(dtype, {3, 0});
    BOOST_TEST((empty && empty.size() == 0 && !empty.is_view()));
    BOOST_TEST(identical(empty.clone(), empty));
    BOOST_TEST(!identical(empty, Tensor::zeros(dtype, {0, 3})));
  }
  BOOST_TEST(!Tensor());
}

BOOST_AUTO_TEST_CASE(copies_share_memory_until_one_is_written) {
  const Tensor original = two_by_three();
  Tensor copy = original;
  BOOST_TEST((copy.data() == original.data() && !copy.is_exclusive()));
  copy.mutable_values<int32_t>()[0] = 9;
  BOOST_TEST(original.values<int32_t>()[0] == 1);
  BOOST_TEST(matches(copy, Tensor::of<int32_t>({2, 3}, {9, 2, 3, 4, 5, 6})));
  const void* own = copy.data();
  BOOST_TEST(copy.mutable_data() == own);
}

BOOST_AUTO_TEST_CASE(strings_are_copied_as_values) {
  const std::string long_text(100, 'x');
  Tensor tail = Tensor::vector<std::string>({"", long_text}).rows(1, 2);
  const Tensor kept = tail;
  tail.mutable_values<std::string>()[0] += '!';
  BOOST_TEST(kept.item<std::string>() == long_text);
  BOOST_TEST(tail.item<std::string>() == long_text + '!');
}

BOOST_AUTO_TEST_CASE(a_view_reads_the_callers_memory_and_never_writes_it) {
  std::vector<float> memory{1, 2, 3, 4};
  Tensor view = Tensor::view<float>({2, 2}, memory);
  BOOST_TEST((view.data() == memory.data() && view.is_view() && view.rows(1, 2).is_view()));
  const Tensor owned = view.owned();
  memory[3] = 7;
  BOOST_TEST(view.values<float>()[3] == 7);
  BOOST_TEST(owned.values<float>()[3] == 4);
  view.mutable_values<float>()[0] = -1;
  BOOST_TEST((memory[0] == 1 && !view.is_view()));
  BOOST_TEST(Tensor::view(DType::Float, {0}, nullptr).size() == 0);
}

BOOST_AUTO_TEST_CASE(reshapes_rows_and_windows_share_memory) {
  const Tensor whole = two_by_three();
  BOOST_TEST(whole.reshaped({6}).data() == whole.data());
  BOOST_TEST(whole.rows(1, 2).data() == &whole.values<int32_t>()[3]);
  BOOST_TEST(matches(whole.rows(1, 2), Tensor::of<int32_t>({1, 3}, {4, 5, 6})));
  BOOST_TEST(whole.rows(2, 2).shape() == Shape({0, 3}));
  BOOST_TEST(matches(whole.window(2, {2}), Tensor::vector<int32_t>({3, 4})));
}

BOOST_AUTO_TEST_CASE(misuse_is_an_error) {
  constexpr Code kBad = Code::InvalidArgument;
  const Tensor whole = two_by_three();
  BOOST_TEST(fails([&] { whole.values<float>(); }, kBad, {"int32", "float32"}));
  BOOST_TEST(fails([&] { whole.item<int32_t>(); }, kBad, {"[2, 3]"}));
  BOOST_TEST(fails([&] { whole.reshaped({4}); }, kBad, {"[2, 3]", "[4]"}));
  BOOST_TEST(fails([&] { whole.rows(1, 3); }, kBad, {"[1, 3)"}));
  BOOST_TEST(fails([&] { whole.window(5, {2}); }, kBad));
  BOOST_TEST(fails([] { Tensor::scalar(1).rows(0, 1); }, kBad));
  BOOST_TEST(fails([] { Tensor::of<float>({3}, {1, 2}); }, kBad, {"3 elements, not 2"}));
  BOOST_TEST(fails([] { Tensor::zeros<float>({-1, 2}); }, kBad, {"[?, 2]"}));
  BOOST_TEST(fails([] { Tensor::view(DType::Float, {1}, nullptr); }, kBad, {"null"}));
  BOOST_TEST(fails([&] { whole.cast(DType::String); }, Code::Unimplemented, {"string"}));
  BOOST_TEST(fails([] { Tensor::zeros<double>({int64_t{1} << 50}); }, Code::ResourceExhausted));
}

BOOST_AUTO_TEST_CASE(small_whole_numbers_survive_a_cast_between_any_two_types) {
  std::mt19937 random(1);
  const Tensor whole = random_tensor(random, DType::Int32, {70}, 0, 128);
  for (const DType from : members(kNumbers)) {
    for (const DType to : members(kNumbers)) {
      BOOST_TEST(matches(whole.cast(from).cast(to).cast(DType::Int32), whole));
    }
  }
}

BOOST_AUTO_TEST_CASE(casts_truncate_wrap_and_drop_the_imaginary_part) {
  BOOST_TEST(matches(Tensor::vector<float>({2.9F, -2.9F}).cast(DType::Int32),
                     Tensor::vector<int32_t>({2, -2})));
  BOOST_TEST(matches(Tensor::vector<int32_t>({257, -1}).cast(DType::UInt8),
                     Tensor::vector<uint8_t>({1, 255})));
  BOOST_TEST(matches(Tensor::vector<double>({0, -0.5}).cast(DType::Bool),
                     Tensor::vector<bool>({false, true})));
  BOOST_TEST(Tensor::scalar(Complex64(3, 4)).cast(DType::Double).item<double>() == 3);
  BOOST_TEST(Tensor::scalar(0x1p63).cast(DType::UInt64).item<uint64_t>() == uint64_t{1} << 63U);
}

BOOST_AUTO_TEST_CASE(halves_round_to_nearest_even) {
  BOOST_TEST(Half(1.0F).bits == 0x3C00);
  BOOST_TEST(static_cast<float>(Half(2049.0F)) == 2048);
  BOOST_TEST(static_cast<float>(Half(2051.0F)) == 2052);
  BOOST_TEST(std::isinf(static_cast<float>(Half(65520.0F))));
  BOOST_TEST(BFloat16(1.0F).bits == 0x3F80);
  BOOST_TEST(static_cast<float>(BFloat16(257.0F)) == 256);
  BOOST_TEST(static_cast<float>(BFloat16(259.0F)) == 260);
  BOOST_TEST(std::isnan(static_cast<float>(BFloat16(std::numeric_limits<float>::quiet_NaN()))));
}

BOOST_AUTO_TEST_CASE(printing_nests_brackets_and_shortens) {
  BOOST_TEST(to_string(two_by_three()) == "int32 [2, 3] [[1 2 3] [4 5 6]]");
  BOOST_TEST(format_values(two_by_three(), 4) == "[[1 2 3] [4 ...]]");
  BOOST_TEST(format_values(Tensor::scalar(1.5), 0) == "1.5");
  BOOST_TEST(format_values(Tensor::zeros<float>({2, 0}), 3) == "[]");
}

BOOST_AUTO_TEST_CASE(a_pool_reuses_memory_and_its_tensors_outlive_it) {
  auto pool = std::make_shared<BufferPool>();
  const void* first = Tensor(DType::Float, {10000}, pool.get()).data();
  Tensor second(DType::Float, {10000}, pool.get());
  BOOST_TEST(second.data() == first);
  BOOST_TEST(Tensor(DType::Float, {10000}, pool.get()).data() != first);
  pool->close();
  pool.reset();
  std::ranges::fill(second.mutable_values<float>(), 2.0F);
  BOOST_TEST(matches(second, Tensor::full<float>({10000}, 2)));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
