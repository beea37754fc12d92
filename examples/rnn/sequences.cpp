#include "sequences.hpp"

#include <algorithm>
#include <span>
#include <vector>

using tactor::Tensor;

Sequences draw_sequences(std::mt19937& random, int64_t count, Lengths lengths) {
  const auto between = [&](int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  // Each batch has a limit of its own, so that the loop's trip count changes from step to step.
  const int64_t limit = between((lengths.least + lengths.most) / 2, lengths.most);
  std::vector<int64_t> drawn(count);
  for (int64_t& length : drawn) length = between(lengths.least, limit);
  const int64_t longest = std::ranges::max(drawn);

  Sequences batch{Tensor::zeros<float>({longest, count, Sequences::kFeatures}),
                  Tensor::zeros<float>({longest, count, 1}), Tensor::zeros<float>({count, 1})};
  const std::span steps = batch.steps.mutable_values<float>();
  const std::span active = batch.active.mutable_values<float>();
  const std::span sums = batch.sums.mutable_values<float>();
  for (int64_t row = 0; row < count; ++row) {
    const int64_t first = between(0, (drawn[row] / 2) - 1);
    const int64_t second = between(drawn[row] / 2, drawn[row] - 1);
    for (int64_t time = 0; time < drawn[row]; ++time) {
      const int64_t at = (time * count) + row;
      const float number = std::uniform_real_distribution<float>()(random);
      const float mark = time == first || time == second ? 1 : 0;
      steps[at * Sequences::kFeatures] = number;
      steps[(at * Sequences::kFeatures) + 1] = mark;
      active[at] = 1;
      sums[row] += number * mark;
    }
  }
  return batch;
}
