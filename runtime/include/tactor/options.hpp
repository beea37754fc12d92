#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace tactor {

class Tracer;

struct ThreadPoolOptions {
  /// 0 means the session's inter_op_parallelism_threads.
  int num_threads = 0;
  /// Sessions that give the same name share the pool, for as long as one of them lives.
  std::string global_name;
};

/// A pool keeps at most max(inter, intra) cores busy, callers of blocking runs included.
struct SessionOptions {
  /// The most threads that work on one op. 0 means available_cores().
  int intra_op_parallelism_threads = 0;
  /// The most ops that run at once. 0 means available_cores().
  int inter_op_parallelism_threads = 0;
  /// Pools for RunOptions to choose from. Empty means one pool, private to the session.
  std::vector<ThreadPoolOptions> session_inter_op_thread_pool;
  /// When false, every op that a step needs is an actor of its own. The answers are the same.
  bool optimize = true;
  /// Runs of one step beyond this many wait their turn, holding only their feeds.
  int max_runs_in_flight = 64;
  /// For finding missing control dependencies: ops that are ready run in a random order.
  std::optional<uint64_t> shuffle_seed;
};

struct RunOptions {
  /// The run fails with DeadlineExceeded at the earlier of these two.
  std::optional<std::chrono::nanoseconds> timeout;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  /// A stop request on this token's source makes the run fail with Cancelled.
  std::stop_token cancel;
  /// An index into SessionOptions::session_inter_op_thread_pool.
  int inter_op_thread_pool = 0;
  /// Is told when each node ran, and must outlive the run; see Trace.
  Tracer* tracer = nullptr;

  /// The deadline of a run that starts now.
  std::optional<std::chrono::steady_clock::time_point> deadline_from_now() const;
};

/// The cores that this process may use, by its CPU affinity and its cgroup's quota.
int available_cores();

}  // namespace tactor
