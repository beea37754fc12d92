#pragma once

#include <tactor/session.hpp>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "actors/engine.hpp"
#include "runtime/planner.hpp"

namespace tactor {

/// A plan, and its actors on each pool that has run it.
class PreparedStep {
 public:
  PreparedStep(Plan plan, size_t pools) : plan_(std::move(plan)), on_pool_(pools) {}

  /// Throws unless `feeds` fit the tensors that they stand for.
  void check_feeds(const std::vector<Tensor>& feeds) const;
  PlanActors& actors(SessionState& session, int pool);

 private:
  struct OnPool {
    std::once_flag spawned;
    std::shared_ptr<PlanActors> actors;
  };

  Plan plan_;
  std::vector<OnPool> on_pool_;
};

/// Counts the runs whose callbacks have yet to return.
class PendingCallbacks {
 public:
  void add(int count);
  void wait_for_none();

 private:
  std::mutex mutex_;
  std::condition_variable none_;
  int64_t count_ = 0;
};

/// What a Session and its Steps share.
class SessionState {
 public:
  SessionState(Graph graph, const SessionOptions& options);

  Graph& graph() { return graph_; }
  Engine& engine() { return engine_; }
  /// Throws if there is none of this index.
  ThreadPool& pool(int index) const;
  const std::shared_ptr<PendingCallbacks>& pending_callbacks() const { return pending_; }

  void extend(const GraphDef& nodes);
  std::shared_ptr<PreparedStep> prepare(StepEnds ends);

 private:
  struct HashEnds {
    size_t operator()(const StepEnds& ends) const;
  };
  struct Cached {
    std::shared_ptr<PreparedStep> step;
    uint64_t last_use = 0;
  };

  Graph graph_;
  std::mutex extend_mutex_;
  bool optimize_;
  std::vector<std::shared_ptr<ThreadPool>> pools_;
  Engine engine_;
  std::shared_ptr<PendingCallbacks> pending_ = std::make_shared<PendingCallbacks>();

  std::mutex cache_mutex_;
  std::unordered_map<StepEnds, Cached, HashEnds> cache_;
  uint64_t uses_ = 0;
};

}  // namespace tactor
