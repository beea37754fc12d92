#pragma once

#include <tactor/error.hpp>
#include <tactor/tensor.hpp>

#include <boost/test/unit_test.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <random>
#include <string_view>

namespace tactor::test {

using Verdict = boost::test_tools::assertion_result;

/// Whether type and shape agree, and each element is within atol + rtol * |expected|. NaN matches
/// NaN, and integers, booleans and strings must be equal.
Verdict matches(const Tensor& actual, const Tensor& expected, double rtol = 0, double atol = 0);

/// Whether `action` throws an Error with this code, whose message holds all of `words`.
Verdict fails(const std::function<void()>& action, Code code,
              std::initializer_list<std::string_view> words = {});

/// Numbers spread evenly over [low, high).
Tensor random_tensor(std::mt19937& random, DType dtype, const Shape& shape, double low = -1,
                     double high = 1);

/// A new folder, removed with all in it when this is destroyed.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace tactor::test
