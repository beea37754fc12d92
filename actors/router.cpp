#include "actors/router.hpp"

#include <algorithm>

#include "actors/run.hpp"

namespace tactor {

Router::Router(std::span<const Route> routes, std::span<Actor* const> actors) {
  links_.reserve(routes.size());
  for (const Route& route : routes) {
    const bool is_fetch = route.target == Route::kFetch;
    links_.push_back({route, is_fetch ? nullptr : actors[route.target]});
    if (!is_fetch) ++tokens_;
  }
}

void Router::send(std::span<Tensor> outputs, Signal signal, Tag& tag, Seat& seat) const {
  for (const Link& link : links_) {
    Tensor value;
    if (link.output != Route::kControl) {
      value = link.is_last_use ? std::exchange(outputs[link.output], {}) : outputs[link.output];
    }
    if (link.actor == nullptr) {
      tag.run->set_result(link.slot, std::move(value));
      continue;
    }
    auto envelope = std::make_unique<Envelope>(Envelope::Kind::Token, &tag);
    const bool is_unset = link.output != Route::kControl && !value;
    envelope->signal = is_unset ? std::max(signal, Signal::Dead) : signal;
    envelope->slot = link.slot;
    if (link.slot != Route::kControl)
      envelope->value = link.is_signal ? live_marker() : std::move(value);
    link.actor->send(std::move(envelope), seat);
  }
}

}  // namespace tactor
