#pragma once

#include <tactor/tensor.hpp>

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "tests/support.hpp"

// Values, files and faults for the tests of file formats.
namespace tactor::test {

inline std::vector<DType> value_types() {
  std::vector<DType> types;
  for (int number = 0; number < 32; ++number) {
    if (kValues.contains(static_cast<DType>(number))) types.push_back(static_cast<DType>(number));
  }
  return types;
}

inline Shape any_shape(std::mt19937& random) {
  Dims dims(static_cast<int>(random() % 4));
  for (int64_t& size : dims) size = random() % 5;
  return dims;
}

/// Random bits, so NaNs and denormals too. No string ends in a zero byte.
inline Tensor any_tensor(std::mt19937& random, DType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  if (dtype == DType::String) {
    for (std::string& value : tensor.mutable_values<std::string>()) {
      value.resize(random() % 4 == 0 ? random() % 200 : random() % 3);
      for (char& byte : value) byte = static_cast<char>(random());
      if (value.ends_with('\0')) value.back() = 'x';
    }
    return tensor;
  }
  auto* bytes = static_cast<uint8_t*>(tensor.mutable_data());
  for (uint8_t& byte : std::span(bytes, tensor.size_in_bytes())) {
    byte = random() % (dtype == DType::Bool ? 2 : 256);
  }
  return tensor;
}

inline std::string read_file(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

inline void write_file(const std::filesystem::path& path, const std::string& bytes) {
  std::filesystem::remove(path);  // Truncating a file makes ext4 write it out at once.
  std::ofstream(path, std::ios::binary) << bytes;
}

using Names = std::set<std::string>;

inline Names files_in(const std::filesystem::path& folder) {
  Names names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    names.insert(entry.path().filename());
  }
  return names;
}

/// Every truncation of `bytes`, and each byte with its lowest, its highest and all bits flipped.
inline void for_each_damage(const std::string& bytes,
                            const std::function<void(const std::string&)>& check) {
  for (size_t i = 0; i < bytes.size(); ++i) {
    BOOST_TEST_INFO_SCOPE("byte " << i);
    check(bytes.substr(0, i));
    for (const int mask : {0x01, 0x80, 0xFF}) {
      std::string damaged = bytes;
      damaged[i] = static_cast<char>(damaged[i] ^ mask);
      check(damaged);
    }
  }
}

/// Runs `action` as if the disk were full for any file past `bytes`.
inline void with_file_limit(rlim_t bytes, const std::function<void()>& action) {
  struct Limit {
    explicit Limit(rlim_t bytes) {
      getrlimit(RLIMIT_FSIZE, &before);
      const rlimit lower{bytes, before.rlim_max};
      setrlimit(RLIMIT_FSIZE, &lower);
    }
    ~Limit() {
      setrlimit(RLIMIT_FSIZE, &before);
      std::signal(SIGXFSZ, handler);
    }
    rlimit before{};
    sighandler_t handler = std::signal(SIGXFSZ, SIG_IGN);
  };
  const Limit limit(bytes);
  action();
}

}  // namespace tactor::test
