#include <memory>

#include "core/check.hpp"
#include "core/lower_expander.hpp"

// If and Case as a chain of two-way choices: the first branch, or else a choice among the rest.
namespace tactor::lowering {
namespace {

class BranchWriter {
 public:
  BranchWriter(Expander& out, const Call& call, const Site& site, const std::string& arguments)
      : out_(&out), call_(&call), site_(&site), gate_([arguments] { return arguments; }) {
    for (int i = 0; i < std::ssize(call.inputs); ++i) inputs_.push_back(tensor_name(arguments, i));
    const auto count = static_cast<int>(call.bodies.size());
    last_use_.assign(inputs_.size(), -1);
    last_use_[0] = count - 2;
    for (int branch = 0; branch < count; ++branch) {
      const Body& body = *call.bodies[branch];
      waits_ |= !body.effects.empty();
      for (size_t i = 0; i < body.uses.size(); ++i) {
        if (body.uses[i] > 0) last_use_[i + 1] = branch;
      }
    }
    waits_ |= call.outputs.empty();
  }

  Outcome write() && {
    const auto last = static_cast<int>(call_->bodies.size()) - 1;
    std::vector<Outcome> taken;
    taken.reserve(call_->bodies.size());
    for (int branch = 0; branch < last; ++branch) taken.push_back(split_off(branch));
    Outcome rest = write_branch(last, inputs_, gate_, last > 0);
    for (int branch = last - 1; branch >= 0; --branch) merge(taken[branch], rest);
    return rest;
  }

 private:
  std::string predicate(int branch) {
    if (call_->form == Call::Form::If) {
      if (!call_->converts_predicate) return inputs_[0];
      return out_->add_typed(*site_, "ToBool", call_->inputs[0], {inputs_[0]});
    }
    const std::string number = out_->add(
        *site_, "index", "Const", {},
        {{"dtype", DType::Int32}, {"value", Tensor::scalar<int32_t>(branch)}}, {gate_.name()});
    return out_->add_typed(*site_, "Equal", DType::Int32, {inputs_[0], number});
  }

  /// Writes `branch`, and leaves `inputs_` and `gate_` as they are where it was not chosen.
  Outcome split_off(int branch) {
    const std::string chosen = predicate(branch);
    Names inputs(inputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      // No branch takes the index, but the next choice does.
      if (last_use_[i] < branch + (i == 0 ? 1 : 0)) continue;
      inputs_[i] = out_->add_typed(*site_, "Switch", call_->inputs[i], {inputs_[i], chosen});
      inputs[i] = tensor_name(inputs_[i], 1);
    }
    const auto fork = std::make_shared<Gate>([this, chosen] {
      return out_->add_typed(*site_, "Switch", DType::Bool, {chosen, chosen});
    });
    const auto pivot = [&](int side) {
      return Gate([this, fork, side] {
        return out_->add(*site_, side == 1 ? "chosen" : "not_chosen", "Identity",
                         {tensor_name(fork->name(), side)}, {{"T", DType::Bool}});
      });
    };
    Gate gate = pivot(1);
    gate_ = pivot(0);
    return write_branch(branch, inputs, gate, true);
  }

  /// With `is_merged`, the effects become one bool, or none if no branch has any.
  Outcome write_branch(int branch, const Names& inputs, Gate& gate, bool is_merged) {
    std::vector<Value> arguments;
    for (size_t i = 1; i < inputs.size(); ++i) arguments.push_back({inputs[i]});
    const char* side = branch == 0 ? "then/" : "else/";
    const std::string scope =
        call_->form == Call::Form::If ? side : fmt::format("branch_{}/", branch);
    Outcome outcome = out_->inline_body(*call_->bodies[branch], *site_, scope, arguments, gate);
    if (waits_ && outcome.effects.empty()) {
      outcome.effects = {gate.name()};
    } else if (waits_ && is_merged) {
      outcome.effects = {out_->add(*site_, "done", "Identity", {gate.name()}, {{"T", DType::Bool}},
                                   outcome.effects)};
    }
    return outcome;
  }

  /// A control edge from a branch would be dead when it is not taken, so effects are merged too.
  void merge(const Outcome& taken, Outcome& rest) {
    for (size_t i = 0; i < rest.results.size(); ++i) {
      std::string& result = rest.results[i].name;
      result = out_->add_typed(*site_, "Merge", call_->outputs[i], {result, taken.results[i].name});
    }
    if (!waits_) return;
    rest.effects = {
        out_->add_typed(*site_, "Merge", DType::Bool, {rest.effects[0], taken.effects[0]})};
  }

  Expander* out_;
  const Call* call_;
  const Site* site_;
  /// The call's inputs and a gate, for the branches that are still to be written.
  Names inputs_;
  Gate gate_;
  /// For each input, the last branch that needs it.
  std::vector<int> last_use_;
  /// Whether the call has more to wait for than its results.
  bool waits_ = false;
};

}  // namespace

Outcome expand_branches(Expander& out, const Call& call, const Site& site,
                        const std::string& arguments) {
  return BranchWriter(out, call, site, arguments).write();
}

}  // namespace tactor::lowering
