#pragma once

#include <deque>
#include <vector>

#include "actors/token.hpp"
#include "core/plan.hpp"

namespace tactor {

/// One execution of a loop: its iterations, and the tokens that wait to get into or out of them.
///
/// Every iteration gets one token from each Enter and NextIteration port, dead where the port has
/// no value for it. So every node of the loop fires exactly once in each, as it does in a run.
class Frame {
 public:
  class Sink {
   public:
    virtual ~Sink() = default;
    /// A new iteration, before any of its tokens.
    virtual void open(Tag& iteration) = 0;
    /// For an Exit port, `tag` is the parent.
    virtual void pass(int port, Signal signal, Tensor value, Tag& tag) = 0;
    /// It has been sent all tokens that are there so far.
    virtual void started(Tag& iteration) = 0;
  };

  Frame(const PlanLoop& loop, Tag& parent);

  const PlanLoop& loop() const { return *loop_; }
  Tag& parent() const { return *parent_; }

  /// A token for a port: under the parent's tag for an Enter, else under an iteration's.
  void accept(int port, const Tag& tag, Signal signal, Tensor value, Sink& sink);
  /// An iteration has no tokens left.
  void drained(const Tag& tag, Sink& sink);

  /// Once this holds, every Exit has had its token.
  bool is_done() const { return enters_missing_ == 0 && iterations_.empty(); }

 private:
  struct Port {
    bool has_token = false;
    Signal signal = Signal::Dead;
    Tensor value;
  };
  struct Iteration {
    Tag tag;
    bool is_drained = false;
  };

  void start_iteration(Sink& sink);
  void advance(Sink& sink);

  const PlanLoop* loop_;
  Tag* parent_;
  /// The invariants, what waits for the next iteration, and which Exits have had their token.
  std::vector<Port> ports_;
  /// The oldest that is not drained comes first.
  std::deque<Iteration> iterations_;
  int64_t started_ = 0;
  int enters_missing_ = 0;
  bool next_is_wanted_ = false;
};

}  // namespace tactor
