#pragma once

#include <tactor/graph.hpp>

#include <cstdint>
#include <optional>

// Random ops. With Graph::set_seed and a seed of its own, an op gives the numbers that TensorFlow
// gives for the same two seeds. With neither, each session draws a fresh seed.
namespace tactor {

struct RandomOptions {
  DType dtype = DType::Float;
  std::optional<int64_t> seed;
};

/// In [low, high), also for int32 and int64.
Output random_uniform(Graph graph, const Input& shape, const Input& low = 0, const Input& high = 1,
                      const RandomOptions& options = {});
Output random_normal(Graph graph, const Input& shape, double mean = 0, double stddev = 1,
                     const RandomOptions& options = {});
/// Normal values, drawn again when more than two standard deviations from the mean.
Output truncated_normal(Graph graph, const Input& shape, double mean = 0, double stddev = 1,
                        const RandomOptions& options = {});
/// Shuffles along the first axis.
Output random_shuffle(const Output& x, std::optional<int64_t> seed = {});
/// `count` class indices for each row of unnormalised log-probabilities.
Output multinomial(const Output& logits, const Input& count, std::optional<int64_t> seed = {});
/// Zeroes each element with probability `rate`, and scales the rest by 1 / (1 - rate).
Output dropout(const Output& x, const Input& rate, std::optional<int64_t> seed = {});

}  // namespace tactor
