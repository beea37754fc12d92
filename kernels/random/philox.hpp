#pragma once

#include <tactor/kernel.hpp>

#include <array>
#include <cstdint>

namespace tactor {

/// The counter-based generator Philox 4x32-10 (Salmon et al., 2011), at one place in its stream.
/// Each count gives a block of four words, whatever came before, so threads can start anywhere.
struct Philox {
  uint64_t key = 0;
  /// The two halves of the counter.
  uint64_t low = 0;
  uint64_t high = 0;

  /// Where TensorFlow's stateless ops start for a pair of seeds.
  static Philox from_seeds(uint64_t first, uint64_t second);

  Philox skipped(uint64_t blocks) const {
    const uint64_t sum = low + blocks;
    return {key, sum, high + (sum < low ? 1 : 0)};
  }

  std::array<uint32_t, 4> block() const;
  /// Writes the words of `count` blocks: this one, and every `step`th after it.
  void generate(int64_t count, uint64_t step, uint32_t* words) const;
};

/// The stream of a node with the attributes seed and seed2. Each session has its own place in it.
class SeededStream {
 public:
  explicit SeededStream(const Node& node);

  /// Takes `blocks` for one firing.
  Philox reserve(const KernelCall& call, uint64_t blocks) const;

 private:
  const Node* node_;
  Philox start_;
};

/// What TensorFlow sets aside for each number drawn, as some take several tries.
inline constexpr uint64_t kBlocksPerDraw = 256;

/// In [0, 1), from the low bits of a word or of two.
inline float unit_float(uint32_t word, int bits = 23) {
  return static_cast<float>(static_cast<int32_t>(word & ((1U << bits) - 1))) *
         (1 / static_cast<float>(1U << bits));
}
inline double unit_double(const uint32_t* words) {
  return static_cast<double>((int64_t{words[0] & 0xfffffU} << 32) | words[1]) * 0x1p-52;
}

}  // namespace tactor
