#include <tactor/options.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "timing.hpp"

namespace bench {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

/// Enough independent chains to hide the instruction's latency, and few enough for the registers.
constexpr int kChains = 12;
constexpr int kLength = 20'000'000;
constexpr int kAttempts = 15;

void multiply_and_add() {
  // Volatile, so that the compiler can neither foresee the result nor drop it.
  volatile float opaque = 0.5F;
  const Vector factor = Vector{} + opaque;
  std::array<Vector, kChains> chains;
  for (Vector& chain : chains) chain = Vector{} + opaque;
  for (int i = 0; i < kLength; ++i) {
    for (Vector& chain : chains) chain = chain * factor + factor;
  }
  Vector total{};
  for (const Vector& chain : chains) total += chain;
  for (int lane = 0; lane < kLanes; ++lane) opaque = total[lane];
}

}  // namespace

double measure_peak() {
  const int cores = tactor::available_cores();
  double best = 0;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::jthread> threads(cores);
    for (std::jthread& thread : threads) thread = std::jthread(multiply_and_add);
    threads.clear();
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2.0 * kLanes * kChains * kLength * cores / taken.count());
  }
  return best;
}

}  // namespace bench
