#include "actors/readiness.hpp"

#include <algorithm>

#include "core/plan.hpp"

namespace tactor {

Readiness::Outcome Readiness::accept(Tag* tag, int slot, Signal signal, Tensor&& value) {
  Entry& entry = entry_for(tag);
  --(slot == Route::kControl ? entry.missing_control : entry.missing_data);
  Outcome outcome;
  if (!entry.firing) {
    outcome.is_late = true;
  } else if (add(entry, slot, signal, std::move(value))) {
    outcome.firing = std::move(entry.firing);
  }
  if (entry.missing_data + entry.missing_control == 0) {
    if (tag == first_tag_) {
      first_tag_ = nullptr;
    } else {
      others_.erase(tag);
    }
  }
  return outcome;
}

Readiness::Entry& Readiness::entry_for(Tag* tag) {
  if (tag == first_tag_) return first_;
  if (!others_.empty()) {
    if (const auto found = others_.find(tag); found != others_.end()) return found->second;
  }
  if (first_tag_ == nullptr) first_tag_ = tag;
  Entry& entry = tag == first_tag_ ? first_ : others_[tag];
  entry = {spare_ ? std::move(spare_) : std::make_unique<Firing>(), rule_.data_tokens,
           rule_.control_tokens};
  entry.firing->tag = tag;
  entry.firing->signal = Signal::Live;
  entry.firing->tokens = 0;
  entry.firing->inputs.resize(rule_.inputs);
  return entry;
}

/// Returns whether the node fires now.
bool Readiness::add(Entry& entry, int slot, Signal signal, Tensor&& value) const {
  Firing& firing = *entry.firing;
  ++firing.tokens;
  const bool is_live_data = slot != Route::kControl && signal == Signal::Live;
  if (!rule_.merges) {
    if (is_live_data) firing.inputs[slot] = std::move(value);
    if (signal != Signal::Dead || !rule_.ignores_dead)
      firing.signal = std::max(firing.signal, signal);
    return entry.missing_data + entry.missing_control == 0;
  }
  if (signal == Signal::Failed) firing.signal = signal;
  if (is_live_data && !entry.has_live_data) {
    firing.inputs[slot] = std::move(value);
    entry.has_live_data = true;
  }
  if (entry.missing_control > 0 || (entry.missing_data > 0 && !entry.has_live_data)) return false;
  if (!entry.has_live_data) firing.signal = std::max(firing.signal, Signal::Dead);
  return true;
}

}  // namespace tactor
