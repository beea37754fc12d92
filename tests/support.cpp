#define BOOST_TEST_MODULE tactor
#include "tests/support.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstdlib>

namespace tactor::test {
namespace {

Verdict refuse(const std::string& reason) {
  Verdict verdict(false);
  verdict.message() << reason;
  return verdict;
}

bool is_close(Complex128 actual, Complex128 expected, double rtol, double atol) {
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  if (same(actual.real(), expected.real()) && same(actual.imag(), expected.imag())) return true;
  return std::isfinite(std::abs(expected)) &&
         std::abs(actual - expected) <= atol + (rtol * std::abs(expected));
}

}  // namespace

Verdict matches(const Tensor& actual, const Tensor& expected, double rtol, double atol) {
  if (identical(actual, expected)) return true;
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return refuse(fmt::format("got {}, expected {}", to_string(actual), to_string(expected)));
  }
  const bool inexact = kInexact.contains(actual.dtype());
  const Tensor got = inexact ? actual.cast(DType::Complex128) : actual;
  const Tensor want = inexact ? expected.cast(DType::Complex128) : expected;
  const auto* got_values = static_cast<const Complex128*>(got.data());
  const auto* want_values = static_cast<const Complex128*>(want.data());
  for (int64_t i = 0; i < got.size(); ++i) {
    if (inexact ? is_close(got_values[i], want_values[i], rtol, atol)
                : identical(got.window(i, {}), want.window(i, {}))) {
      continue;
    }
    return refuse(fmt::format("element {} of {} {} is {}, expected {}", i,
                              to_string(actual.dtype()), to_string(actual.shape()),
                              format_values(actual.window(i, {}), 1),
                              format_values(expected.window(i, {}), 1)));
  }
  return true;
}

Verdict fails(const std::function<void()>& action, Code code,
              std::initializer_list<std::string_view> words) {
  try {
    action();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (error.code() != code) {
      return refuse(fmt::format("got {}: {}", to_string(error.code()), message));
    }
    for (const std::string_view word : words) {
      if (message.find(word) == std::string_view::npos) {
        return refuse(fmt::format("\"{}\" is missing from: {}", word, message));
      }
    }
    return true;
  }
  return refuse("nothing was thrown");
}

Tensor random_tensor(std::mt19937& random, DType dtype, const Shape& shape, double low,
                     double high) {
  Tensor tensor(DType::Double, shape);
  std::uniform_real_distribution<double> uniform(low, high);
  for (double& value : tensor.mutable_values<double>()) value = uniform(random);
  return tensor.cast(dtype);
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "tactor-XXXXXX";
  BOOST_REQUIRE(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace tactor::test
