#pragma once

#include <tactor/tensor.hpp>

#include <cstdint>
#include <random>

/// The adding problem. Each step of a sequence is a number in [0, 1) and a mark. Two steps are
/// marked, one in each half, and the answer is the sum of their numbers.
struct Sequences {
  static constexpr int64_t kFeatures = 2;

  /// [time, batch, kFeatures], as long as the longest sequence.
  tactor::Tensor steps;
  /// [time, batch, 1]: 1 until a sequence has ended, and then 0.
  tactor::Tensor active;
  /// [batch, 1].
  tactor::Tensor sums;
};

struct Lengths {
  int64_t least;
  int64_t most;
};

Sequences draw_sequences(std::mt19937& random, int64_t count, Lengths lengths);
