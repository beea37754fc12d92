#pragma once

#include <isa-l/crc.h>

#include <bit>
#include <cstdint>
#include <string_view>

namespace tactor::wire {

class Crc32c {
 public:
  Crc32c& add(std::string_view bytes) {
    constexpr size_t kMostAtOnce = size_t{1} << 30U;
    while (!bytes.empty()) {
      const std::string_view part = bytes.substr(0, kMostAtOnce);
      state_ = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(part.data())),
                           static_cast<int>(part.size()), state_);
      bytes.remove_prefix(part.size());
    }
    return *this;
  }

  /// The checksum in the scrambled form that TensorFlow's files store.
  uint32_t masked() const { return std::rotr(~state_, 15) + 0xA282EAD8U; }

 private:
  uint32_t state_ = ~0U;
};

}  // namespace tactor::wire
