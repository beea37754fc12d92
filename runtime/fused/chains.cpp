#include <algorithm>
#include <map>
#include <numeric>

#include "runtime/fused/draft.hpp"

namespace tactor::fused {
namespace {

using Kind = Step::Kind;

class ChainFormer {
 public:
  explicit ChainFormer(Draft& draft) : draft_(&draft), readers_(draft.values.size()) {
    for (const Step& step : draft.steps) {
      for (const int value : step.reads) {
        if (value != Step::kLent) ++readers_[draft.root(value)];
      }
    }
    for (Step& step : std::exchange(draft.steps, {})) add(std::move(step));
    close();
  }

 private:
  int64_t size(int value) const { return draft_->values[value].info.shape.size(); }
  bool is_large_element(const Step& step) const {
    return step.kind == Kind::Element && size(step.writes[0]) > kTileElements;
  }
  bool takes_epilogue(const Step& step) const {
    return step.kind == Kind::Call && step.origin->op->traits.takes_epilogue &&
           size(step.writes[0]) > kTileElements;
  }
  /// Only ops on integers can fail, and an error must name its own op.
  bool may_fail(const Step& step) const {
    return step.kind == Kind::Element &&
           kIntegers.contains(draft_->values[step.writes[0]].info.dtype);
  }

  bool is_made_in_chain(int value) const {
    return std::ranges::any_of(
        open_, [root = draft_->root(value)](const Step& part) { return part.writes[0] == root; });
  }

  bool extends_chain(const Step& step) const {
    constexpr size_t kLongestChain = 64;
    const int64_t count = size(open_[0].writes[0]);
    if (!is_large_element(step) || may_fail(step) || may_fail(open_[0]) ||
        size(step.writes[0]) != count || open_.size() == kLongestChain)
      return false;
    return std::ranges::any_of(step.reads, [&](int value) { return is_made_in_chain(value); }) &&
           std::ranges::all_of(step.reads, [&](int value) {
             return size(value) == count || !is_made_in_chain(value);
           });
  }

  /// Whether the step can run before the open chain, so that it does not cut the chain short.
  bool can_overtake(const Step& step) const {
    const bool is_harmless =
        step.kind == Kind::Read || step.kind == Kind::Expand ||
        (step.kind == Kind::Element && !may_fail(step) && !is_large_element(step));
    return is_harmless && !may_fail(open_[0]) &&
           std::ranges::none_of(step.reads, [&](int value) { return is_made_in_chain(value); });
  }

  void add(Step step) {
    const bool is_beside =
        !open_.empty() && step.gate == open_[0].gate && step.frame == open_[0].frame;
    if (is_beside && extends_chain(step)) {
      open_.push_back(std::move(step));
      return;
    }
    if (!is_beside || !can_overtake(step)) close();
    (is_large_element(step) || takes_epilogue(step) ? open_ : draft_->steps)
        .push_back(std::move(step));
  }

  void close() {
    if (open_.empty()) return;
    std::vector<Step> parts = std::exchange(open_, {});
    if (parts.size() == 1 && parts[0].kind == Kind::Call) {
      draft_->steps.push_back(std::move(parts[0]));
      return;
    }
    keep_in_tiles(parts);
    Step chain{.kind = Kind::Chain,
               .origin = parts[0].origin,
               .frame = parts[0].frame,
               .gate = parts[0].gate};
    for (const Step& part : parts) {
      chain.reads.insert(chain.reads.end(), part.reads.begin(), part.reads.end());
      chain.writes.push_back(part.writes[0]);
      chain.cost += part.cost;
    }
    chain.parts = std::move(parts);
    draft_->steps.push_back(std::move(chain));
  }

  /// What only the chain reads never goes to memory.
  void keep_in_tiles(const std::vector<Step>& parts) {
    std::map<int, int> reads_left;
    for (const Step& part : parts) {
      for (const int value : part.reads) ++reads_left[draft_->root(value)];
    }
    std::vector<bool> is_inner;
    is_inner.reserve(parts.size());
    for (const Step& part : parts)
      is_inner.push_back(&part != &parts.back() &&
                         reads_left[part.writes[0]] == readers_[part.writes[0]]);
    std::vector<int64_t> free_tiles(kChainTiles);
    std::iota(free_tiles.begin(), free_tiles.end(), 0);
    for (size_t i = 0; i < parts.size(); ++i) {
      Value& result = draft_->values[parts[i].writes[0]];
      if (is_inner[i] && parts[i].kind == Kind::Call) {
        // The product is written where the chain's result goes, and finished in place.
        if (result.info.dtype == draft_->values[parts.back().writes[0]].info.dtype)
          result.base = parts.back().writes[0];
      } else if (is_inner[i] && !free_tiles.empty() &&
                 size_of(result.info.dtype) <= kLargestTileElement) {
        result.storage = Value::Storage::Tile;
        result.place = free_tiles.back();
        free_tiles.pop_back();
      }
      for (const int value : parts[i].reads) {
        const Value& read = draft_->values[draft_->root(value)];
        if (read.storage == Value::Storage::Tile && --reads_left[draft_->root(value)] == 0)
          free_tiles.push_back(read.place);
      }
    }
  }

  Draft* draft_;
  std::vector<int> readers_;
  std::vector<Step> open_;
};

}  // namespace

void form_chains(Draft& draft) { const ChainFormer former(draft); }

}  // namespace tactor::fused
