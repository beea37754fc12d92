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
    const auto hand_over = [&](Tensor& to) {
      if (link.is_last_use) {
        to = std::move(outputs[link.output]);
      } else {
        to = outputs[link.output];
      }
    };
    if (link.actor == nullptr) {
      hand_over(tag.run->result(link.slot));
      continue;
    }
    link.actor->send_token(tag, seat, [&](Envelope& token) {
      const bool is_unset = link.output != Route::kControl && !outputs[link.output];
      token.signal = is_unset ? std::max(signal, Signal::Dead) : signal;
      token.slot = link.slot;
      if (link.slot != Route::kControl && !link.is_signal) {
        hand_over(token.value);
      } else {
        if (link.is_last_use) outputs[link.output].reset();
        if (link.is_signal) token.value = live_marker();
      }
    });
  }
}

}  // namespace tactor
