#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include <memory>
#include <vector>

#include "actors/token.hpp"

namespace tactor {

/// Collects one node's tokens by tag, and says when the node fires.
class Readiness {
 public:
  struct Rule {
    int inputs = 0;
    int data_tokens = 0;
    int control_tokens = 0;
    /// Fire on the first live data token, once the control tokens are in, instead of on the last.
    bool merges = false;
    /// Be live even if tokens are dead. Their inputs stay empty.
    bool ignores_dead = false;
  };

  struct Outcome {
    std::unique_ptr<Firing> firing;
    /// The token came after its Merge had fired, and is of no more use.
    bool is_late = false;
  };

  explicit Readiness(Rule rule) : rule_(rule) {}

  /// `slot` is the input, or Route::kControl.
  Outcome accept(Tag* tag, int slot, Signal signal, Tensor&& value);

  /// Takes a firing back for reuse. Its inputs must be empty.
  void recycle(std::unique_ptr<Firing> firing) { spare_ = std::move(firing); }

  /// The tags of which some tokens have come and others not.
  size_t waiting() const { return others_.size() + (first_tag_ != nullptr ? 1 : 0); }

 private:
  struct Entry {
    std::unique_ptr<Firing> firing;
    int missing_data = 0;
    int missing_control = 0;
    bool has_live_data = false;
  };

  Entry& entry_for(Tag* tag);
  bool add(Entry& entry, int slot, Signal signal, Tensor&& value) const;

  Rule rule_;
  /// Mostly one tag waits at a time, and it needs no hashing.
  Tag* first_tag_ = nullptr;
  Entry first_;
  boost::unordered_flat_map<Tag*, Entry> others_;
  std::unique_ptr<Firing> spare_;
};

}  // namespace tactor
