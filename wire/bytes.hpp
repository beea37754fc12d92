#pragma once

#include <tactor/tensor.hpp>

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

// Numbers as files hold them.
namespace tactor::wire {

static_assert(std::endian::native == std::endian::little, "numbers go to files as they lie");

inline std::string_view bytes_of(const Tensor& numbers) {
  return {static_cast<const char*>(numbers.data()), numbers.size_in_bytes()};
}

template <std::integral T>
std::string_view bytes_of(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof(T)};
}

/// A file may hold any byte for true, and kernels rely on 1.
inline void normalize_bools(Tensor& tensor) {
  if (tensor.dtype() != DType::Bool) return;
  for (uint8_t& byte : std::span(static_cast<uint8_t*>(tensor.mutable_data()), tensor.size())) {
    byte = byte != 0 ? 1 : 0;
  }
}

}  // namespace tactor::wire
