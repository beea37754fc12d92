#include <algorithm>

#include "runtime/fused/draft.hpp"

namespace tactor::fused {
namespace {

using Kind = Step::Kind;

class MoveEliminator {
 public:
  MoveEliminator(Draft& draft, const Liveness& liveness)
      : draft_(&draft),
        liveness_(&liveness),
        readers_(draft.values.size()),
        writers_(draft.values.size()) {
    for (int at = 0; at < std::ssize(draft.steps); ++at) {
      for (const int value : step(at).reads) {
        if (value != Step::kLent) readers_[draft.root(value)].push_back(at);
      }
      for (const int value : step(at).writes) writers_[value].push_back(at);
    }
    for (int at = 0; at < std::ssize(draft.steps); ++at) {
      if (step(at).kind != Kind::Move || !can_write_directly(at)) continue;
      const int source = step(at).reads[0];
      std::vector<int>& writers = writers_[step(at).writes[0]];
      std::erase(writers, at);
      writers.insert(writers.end(), writers_[source].begin(), writers_[source].end());
      draft.values[source].base = step(at).writes[0];
      step(at).reads.clear();
    }
    std::erase_if(draft.steps,
                  [](const Step& step) { return step.kind == Kind::Move && step.reads.empty(); });
  }

 private:
  Step& step(int at) const { return draft_->steps[at]; }

  bool can_write_directly(int move) const {
    constexpr size_t kMostUses = 16;
    const int source = step(move).reads[0];
    const int target = step(move).writes[0];
    const Value& from = draft_->values[source];
    const Value& to = draft_->values[target];
    const auto is_small = [](const Value& value) {
      return value.storage == Value::Storage::Arena && value.base < 0 &&
             value.bytes() <= kLargestCopied;
    };
    if (!is_small(from) || !is_small(to) || from.bytes() != to.bytes() || from.is_carried ||
        from.frame != to.frame || readers_[source].size() != 1 ||
        std::max({readers_[target].size(), writers_[target].size(), writers_[source].size()}) >
            kMostUses) {
      return false;
    }
    return std::ranges::all_of(writers_[source],
                               [&](int writer) { return disturbs_nothing(writer, move); });
  }

  /// Whether `writer` may put its result where `move` would, that much earlier.
  bool disturbs_nothing(int writer, int move) const {
    const Step& early = step(writer);
    const int target = step(move).writes[0];
    const bool is_in_loop = draft_->values[target].is_carried;
    const auto is_apart = [&](int other) {
      return step(other).frame == early.frame && liveness_->exclude(early.gate, step(other).gate);
    };
    const auto still_sees_old = [&](int reader) {
      if (reader == writer) return early.kind != Kind::Element;
      return reader > writer && is_in_loop && !is_apart(reader);
    };
    const auto competes = [&](int other) {
      return other != move && step(other).frame == early.frame && !is_apart(other);
    };
    return early.frame == step(move).frame && early.kind != Kind::Dynamic &&
           liveness_->implies(early.gate, step(move).gate) &&
           std::ranges::none_of(readers_[target], still_sees_old) &&
           std::ranges::none_of(writers_[target], competes);
  }

  Draft* draft_;
  const Liveness* liveness_;
  std::vector<std::vector<int>> readers_;
  std::vector<std::vector<int>> writers_;
};

}  // namespace

void eliminate_moves(Draft& draft, const Liveness& liveness) {
  const MoveEliminator eliminator(draft, liveness);
}

}  // namespace tactor::fused
