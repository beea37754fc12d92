#include "actors/node_actor.hpp"

#include <algorithm>

#include "actors/run.hpp"
#include "actors/variable_actor.hpp"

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
    if (link.slot != Route::kControl) envelope->value = std::move(value);
    link.actor->send(std::move(envelope), seat);
  }
}

NodeActor::NodeActor(caf::actor_config& config, Scheduler& home, const PlanNode& planned)
    : Actor(config, &home),
      planned_(&planned),
      readiness_({static_cast<int>(planned.presets.size()), planned.data_tokens,
                  planned.control_tokens, planned.node->op->traits.merges}),
      outputs_(planned.node->outputs.size()) {
  const Node& node = *planned.node;
  const auto count = static_cast<int>(planned.presets.size());
  accesses_.reserve(count);
  for (int i = 0; i < count; ++i) accesses_.push_back(node.op->input_arg(i, count).access);
}

void NodeActor::handle(EnvelopePtr envelope, Seat& seat) noexcept {
  std::unique_ptr<Firing> firing = std::move(envelope->firing);
  if (envelope->kind == Envelope::Kind::Token) {
    Readiness::Outcome outcome = readiness_.accept(envelope->tag, envelope->slot, envelope->signal,
                                                   std::move(envelope->value));
    if (outcome.is_late) release_tokens(*envelope->tag, 1, seat);
    if (!outcome.firing) return;
    firing = std::move(outcome.firing);
    attempt(*firing, [&] { claim_variables(*firing); });
    if (firing->signal != Signal::Live) firing->claims.clear();
    if (!firing->claims.empty()) {
      firing->owner = this;
      VariableActor::collect(std::move(firing), seat);
      return;
    }
  }
  envelope.reset();
  attempt(*firing, [&] { compute(*firing, seat); });
  pass_on(std::move(firing), seat);
}

template <class Action>
void NodeActor::attempt(Firing& firing, Action action) const {
  Run& run = *firing.tag->run;
  if (run.is_stopped()) firing.signal = Signal::Failed;
  if (firing.signal != Signal::Live) return;
  try {
    action();
  } catch (...) {
    run.fail(Error::current().within(planned_->node->label()));
    firing.signal = Signal::Failed;
  }
}

void NodeActor::claim_variables(Firing& firing) const {
  const Node& node = *planned_->node;
  for (int i = 0; i < std::ssize(firing.inputs); ++i) {
    if (planned_->presets[i]) firing.inputs[i] = planned_->presets[i];
    if (accesses_[i] != Access::None) {
      VariableActor::add_claim(firing, i, accesses_[i]);
    } else if (firing.inputs[i].dtype() == DType::Resource &&
               node.input_types[i] != DType::Resource &&
               !(i == 0 && node.op->traits.forwards_refs)) {
      // A reference is read only now, after all that this node waits for.
      VariableActor::add_claim(firing, i, Access::Read);
    }
  }
}

void NodeActor::compute(Firing& firing, Seat& seat) {
  const Node& node = *planned_->node;
  if (!firing.claims.empty()) VariableActor::check_initialized(firing);
  const KernelEnvironment environment = firing.tag->run->environment(seat);
  kernels_.find(node, firing.inputs, environment.threads).run(firing.inputs, outputs_, environment);
  for (const Claim& claim : firing.claims) {
    if (claim.input == 0 && claim.is_loan() && !outputs_.empty() && node.outputs[0].is_ref) {
      outputs_[0] = claim.handle;
    }
  }
}

void NodeActor::pass_on(std::unique_ptr<Firing> firing, Seat& seat) {
  Tag& tag = *firing->tag;
  const Signal signal = firing->signal;
  // While the repayments go out, the firing's own tokens keep the run alive.
  for (const Claim& claim : firing->claims) {
    if (!claim.is_loan()) continue;
    tag.outstanding.fetch_add(1, std::memory_order_relaxed);
    claim.variable->repay(std::move(firing->inputs[claim.input]), &tag, seat);
  }
  firing->claims.clear();
  // Inputs go first, so that a successor finds itself the only holder of its input.
  for (Tensor& input : firing->inputs) input = {};
  if (signal != Signal::Live) std::ranges::fill(outputs_, Tensor());
  const int consumed = firing->tokens;
  readiness_.recycle(std::move(firing));

  const int sent = router_.tokens();
  if (sent > 0 && sent != consumed) {
    tag.outstanding.fetch_add(sent - consumed, std::memory_order_acq_rel);
  }
  router_.send(outputs_, signal, tag, seat);
  for (Tensor& unused : outputs_) {
    if (unused) unused = {};
  }
  if (sent == 0) release_tokens(tag, consumed, seat);
}

}  // namespace tactor
