#include "kernels/random/philox.hpp"

#include <bit>
#include <cstring>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace tactor {
namespace {

constexpr uint64_t kWordMask = 0xffffffffU;

uint64_t multiply_word(uint64_t word, uint64_t factor) { return (word & kWordMask) * factor; }

// g++ does not find the instruction that multiplies the low words of 64-bit lanes by itself.
#if defined(__AVX512F__)
using Lanes [[gnu::vector_size(64)]] = uint64_t;
Lanes multiply_word(Lanes words, uint64_t factor) {
  return Lanes(_mm512_mul_epu32(__m512i(words), __m512i(Lanes{} + factor)));
}
#elif defined(__AVX2__)
using Lanes [[gnu::vector_size(32)]] = uint64_t;
Lanes multiply_word(Lanes words, uint64_t factor) {
  return Lanes(_mm256_mul_epu32(__m256i(words), __m256i(Lanes{} + factor)));
}
#else
using Lanes [[gnu::vector_size(16)]] = uint64_t;
Lanes multiply_word(Lanes words, uint64_t factor) { return (words & kWordMask) * factor; }
#endif

/// Turns `Count` counters into their blocks, in place. Several at once hide a multiplication's
/// latency. A word lies in the low half of 64 bits, and the high half is ignored.
template <class Wide, size_t Count>
void scramble(uint64_t key, Wide (&low)[Count], Wide (&high)[Count]) {
  Wide second[Count];
  Wide fourth[Count];
  for (size_t i = 0; i < Count; ++i) {
    second[i] = low[i] >> 32U;
    fourth[i] = high[i] >> 32U;
  }
#pragma GCC unroll 10
  for (uint64_t round = 0; round < 10; ++round) {
    for (size_t i = 0; i < Count; ++i) {
      const Wide from_first = multiply_word(low[i], 0xd2511f53U);
      const Wide from_third = multiply_word(high[i], 0xcd9e8d57U);
      low[i] = (from_third >> 32U) ^ second[i] ^ (key + (round * 0x9e3779b9U));
      high[i] = (from_first >> 32U) ^ fourth[i] ^ ((key >> 32U) + (round * 0xbb67ae85U));
      second[i] = from_third;
      fourth[i] = from_first;
    }
  }
  for (size_t i = 0; i < Count; ++i) {
    low[i] = (low[i] & kWordMask) | (second[i] << 32U);
    high[i] = (high[i] & kWordMask) | (fourth[i] << 32U);
  }
}

/// The block for `start`'s counter, in the place of the counter.
Philox scrambled(const Philox& start) {
  uint64_t low[]{start.low};
  uint64_t high[]{start.high};
  scramble(start.key, low, high);
  return {start.key, low[0], high[0]};
}

}  // namespace

Philox Philox::from_seeds(uint64_t first, uint64_t second) {
  const Philox mixed = scrambled({0x02461e293ec8f720U, first, second});
  return {.key = mixed.low, .high = mixed.high};
}

std::array<uint32_t, 4> Philox::block() const {
  const Philox result = scrambled(*this);
  return std::bit_cast<std::array<uint32_t, 4>>(std::array{result.low, result.high});
}

void Philox::generate(int64_t count, uint64_t step, uint32_t* words) const {
  constexpr int kLanes = sizeof(Lanes) / sizeof(uint64_t);
  constexpr int kVectors = 4;
  constexpr int kBatch = kLanes * kVectors;
  Lanes offsets{};
  for (int lane = 0; lane < kLanes; ++lane) offsets[lane] = lane * step;
  for (int64_t done = 0; done < count; done += kBatch) {
    Lanes lows[kVectors];
    Lanes highs[kVectors];
    for (int i = 0; i < kVectors; ++i, offsets += kLanes * step) {
      lows[i] = offsets + low;
      // A comparison gives -1 where the low half has wrapped.
      highs[i] = high - Lanes(lows[i] < low);
    }
    scramble(key, lows, highs);
    uint64_t halves[2][kBatch];
    std::memcpy(halves[0], lows, sizeof(lows));
    std::memcpy(halves[1], highs, sizeof(highs));
    uint64_t blocks[2 * kBatch];
    for (int i = 0; i < kBatch; ++i) {
      blocks[2 * i] = halves[0][i];
      blocks[(2 * i) + 1] = halves[1][i];
    }
    if (count - done >= kBatch) {
      std::memcpy(words + (4 * done), blocks, sizeof(blocks));
    } else {
      std::memcpy(words + (4 * done), blocks, (count - done) * 4 * sizeof(uint32_t));
    }
  }
}

SeededStream::SeededStream(const Node& node)
    : node_(&node),
      start_{.key = static_cast<uint64_t>(node.attr<int64_t>("seed")),
             .high = static_cast<uint64_t>(node.attr<int64_t>("seed2"))} {}

Philox SeededStream::reserve(const KernelCall& call, uint64_t blocks) const {
  RandomStream& stream = call.scope().random_stream(*node_);
  const bool is_seeded = start_.key != 0 || start_.high != 0;
  const Philox start =
      is_seeded ? start_
                : Philox{.key = stream.fallback_seed, .high = static_cast<uint64_t>(node_->id)};
  return start.skipped(stream.position.fetch_add(blocks, std::memory_order_relaxed));
}

}  // namespace tactor
