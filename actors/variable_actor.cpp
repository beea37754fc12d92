#include "actors/variable_actor.hpp"

#include <algorithm>

#include "actors/run.hpp"
#include "core/check.hpp"

namespace tactor {

namespace {

const VariableAddress* as_address(const Object* object) {
  // Quicker than dynamic_cast, and the class is final.
  return object != nullptr && typeid(*object) == typeid(VariableAddress)
             ? static_cast<const VariableAddress*>(object)
             : nullptr;
}

}  // namespace

void VariableActor::add_claim(Firing& firing, int input, Access access) {
  Tensor& handle = firing.inputs[input];
  const auto* address = as_address(handle.object());
  require(address != nullptr, "input {} must be a variable, but is {}", input, handle);
  firing.claims.push_back({address->actor.get(), input, access, std::move(handle)});
}

void VariableActor::order_claims(Firing& firing) {
  // All firings visit variables in one order, so no two can each hold what the other waits for.
  // Within one variable, reads come before the loan, behind which they would wait for ever.
  const auto order = [](const Claim& of) { return std::pair(of.variable->id(), of.is_loan()); };
  std::vector<Claim>& claims = firing.claims;
  if (!std::ranges::is_sorted(claims, {}, order)) std::ranges::sort(claims, {}, order);
  const auto twice = std::ranges::adjacent_find(claims, [](const Claim& a, const Claim& b) {
    return a.variable == b.variable && a.is_loan();
  });
  if (twice != claims.end()) {
    fail(Code::InvalidArgument, "it would change variable '{}' through two inputs",
         VariableHandle::of(twice->handle).name());
  }
}

void VariableActor::collect(std::unique_ptr<Firing> firing, Seat& seat) {
  firing->claims_served = 0;
  VariableActor* first = firing->claims.front().variable;
  auto envelope = std::make_unique<Envelope>(Envelope::Kind::Claims, firing->tag);
  envelope->firing = std::move(firing);
  first->send(std::move(envelope), seat);
}

void VariableActor::check_initialized(const Firing& firing) {
  for (const Claim& claim : firing.claims) {
    const bool needs_value = claim.access == Access::Read || claim.access == Access::Update;
    if (needs_value && !firing.inputs[claim.input])
      VariableHandle::of(claim.handle).throw_uninitialized();
  }
}

void VariableActor::repay(Tensor value, Tag* tag, Seat& seat) {
  auto envelope = std::make_unique<Envelope>(Envelope::Kind::Repayment, tag);
  envelope->value = std::move(value);
  send(std::move(envelope), seat);
}

void VariableActor::handle(EnvelopePtr envelope, Seat& seat) noexcept {
  if (envelope->kind == Envelope::Kind::Claims) {
    if (is_lent_) {
      parked_.push_back(std::move(envelope));
    } else {
      serve(std::move(envelope), seat);
    }
    return;
  }
  value_ = std::move(envelope->value);
  is_lent_ = false;
  while (!is_lent_ && !parked_.empty()) {
    serve(std::move(parked_.front()), seat);
    parked_.pop_front();
  }
  release_tokens(*envelope->tag, 1, seat);
}

void VariableActor::serve(EnvelopePtr envelope, Seat& seat) {
  Firing& firing = *envelope->firing;
  for (; firing.claims_served < firing.claims.size(); ++firing.claims_served) {
    const Claim& claim = firing.claims[firing.claims_served];
    if (claim.variable != this) {
      claim.variable->send(std::move(envelope), seat);
      return;
    }
    is_lent_ = claim.is_loan();
    firing.inputs[claim.input] = is_lent_ ? std::move(value_) : Tensor(value_);
  }
  if (firing.owner != nullptr) {
    firing.owner->send(std::move(envelope), seat);
  } else {
    firing.tag->run->take_final_reads(std::move(envelope->firing), seat);
  }
}

}  // namespace tactor
