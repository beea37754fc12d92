#pragma once

#include <tactor/session.hpp>

#include <cstdint>

// Each of these graphs computes "y" from the placeholder "x".
namespace tactor::bench {

/// These three have about `nodes` ops on float32 scalars, all of which depend on `x`.
Graph chain(int nodes);
/// All ops but the last are ready at once.
Graph wide(int nodes);
/// Each op takes its inputs from anywhere before it.
Graph random_dag(int nodes);

/// Goes round `x` times, an int32: one multiply-add, or one of two by a branch.
Graph loop(bool has_branch);

inline constexpr int64_t kPerceptronWidth = 100;
/// Three layers, for any number of rows.
Graph perceptron();

inline Step prepare(const Session& session) {
  return session.prepare({.feeds = {"x"}, .fetches = {"y"}});
}

}  // namespace tactor::bench
