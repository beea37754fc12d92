#include <algorithm>

#include "core/lower_expander.hpp"

// While as Enter, Merge, LoopCond, Switch, NextIteration and Exit.
namespace tactor::lowering {
namespace {

class LoopWriter {
 public:
  LoopWriter(Expander& out, const Call& call, const Site& site)
      : out_(&out), call_(&call), site_(&site), cond_(call.bodies[0]), body_(call.bodies[1]) {}

  Outcome write(const std::string& arguments) && {
    enter_all(arguments);
    const std::string goes_on = write_condition();
    for (Variable& variable : variables_) {
      variable.fork = out_->add_typed(*site_, "Switch", variable.dtype, {variable.merge, goes_on});
    }
    write_body();
    for (const Variable& variable : variables_) {
      std::string exit = out_->add_typed(*site_, "Exit", variable.dtype, {variable.fork});
      if (variable.is_argument()) {
        outcome_.results[variable.index] = {std::move(exit)};
      } else {
        outcome_.effects.push_back(std::move(exit));
      }
    }
    return std::move(outcome_);
  }

 private:
  /// A tensor that goes round the loop.
  struct Variable {
    bool is_argument() const { return index >= 0; }

    int index = -1;
    DType dtype = DType::Bool;
    std::string merge;
    size_t merge_place = 0;
    std::string fork;
  };

  std::string enter(const std::string& input, DType dtype, bool is_constant) {
    return out_->add(*site_, "Enter", "Enter", {input},
                     {{"T", dtype},
                      {"frame_name", site_->name},
                      {"is_constant", is_constant},
                      {"parallel_iterations", call_->parallel_iterations}});
  }

  void add_variable(int index, DType dtype, const std::string& input) {
    const std::string first = enter(input, dtype, false);
    const size_t place = out_->size();
    variables_.push_back({index, dtype, out_->add_typed(*site_, "Merge", dtype, {first}), place});
  }

  void enter_all(const std::string& arguments) {
    invariants_.resize(call_->inputs.size(), {.is_gated = false});
    for (int i = 0; i < std::ssize(call_->inputs); ++i) {
      const std::string input = tensor_name(arguments, i);
      outcome_.results.push_back({input});
      if (body_->results[i] != Source{Source::kArgument, i}) {
        add_variable(i, call_->inputs[i], input);
      } else if (cond_->uses[i] > 0 || body_->uses[i] > 1) {
        invariants_[i].name = enter(input, call_->inputs[i], true);
      }
    }
    if (variables_.empty()) {
      const Attrs attrs{{"dtype", DType::Bool}, {"value", Tensor::scalar(true)}};
      const Names controls = arguments.empty() ? Names() : Names{arguments};
      add_variable(-1, DType::Bool, out_->add(*site_, "token", "Const", {}, attrs, controls));
    }
    const auto tested = std::ranges::find_if(variables_, [&](const Variable& variable) {
      return variable.is_argument() && cond_->uses[variable.index] > 0;
    });
    carrier_ = tested != variables_.end() ? &*tested : &variables_.front();
  }

  std::string write_condition() {
    // Only the carrier comes after the last iteration's effects, which these must not overtake.
    const bool needs_carrier = !cond_->effects.empty() && !body_->effects.empty();
    std::vector<Value> arguments = invariants_;
    for (const Variable& variable : variables_) {
      if (!variable.is_argument()) continue;
      arguments[variable.index] = {variable.merge, !needs_carrier || &variable == carrier_};
    }
    Gate gate([&] { return carrier_->merge; });
    Outcome outcome = out_->inline_body(*cond_, *site_, "cond/", arguments, gate);
    Value& result = outcome.results[0];
    if (call_->converts_predicate) {
      result.name = out_->add_typed(*site_, "ToBool", cond_->def->outputs[0].dtype, {result.name});
    }
    if (!result.is_gated && outcome.effects.empty()) gate.add_to(outcome.effects);
    return out_->add(*site_, "LoopCond", "LoopCond", {result.name}, {}, outcome.effects);
  }

  void write_body() {
    std::vector<Value> arguments = invariants_;
    for (const Variable& variable : variables_) {
      if (variable.is_argument()) arguments[variable.index] = {tensor_name(variable.fork, 1)};
    }
    Gate gate([&] {
      return out_->add(*site_, "pivot", "Identity", {tensor_name(carrier_->fork, 1)},
                       {{"T", carrier_->dtype}});
    });
    const Outcome outcome = out_->inline_body(*body_, *site_, "body/", arguments, gate);
    for (const Variable& variable : variables_) {
      const Value next = variable.is_argument() ? outcome.results[variable.index]
                                                : Value{tensor_name(variable.fork, 1)};
      Names controls = &variable == carrier_ ? outcome.effects : Names();
      if (!next.is_gated && controls.empty()) gate.add_to(controls);
      out_->add_input(variable.merge_place, out_->add_typed(*site_, "NextIteration", variable.dtype,
                                                            {next.name}, controls));
    }
  }

  Expander* out_;
  const Call* call_;
  const Site* site_;
  const Body* cond_;
  const Body* body_;
  std::vector<Variable> variables_;
  /// By argument. Those that change, or that nothing reads, have no name.
  std::vector<Value> invariants_;
  /// The variable whose next value waits for the body's effects. The condition depends on it, and
  /// so does all that comes after.
  const Variable* carrier_ = nullptr;
  Outcome outcome_;
};

}  // namespace

Outcome expand_loop(Expander& out, const Call& call, const Site& site,
                    const std::string& arguments) {
  return LoopWriter(out, call, site).write(arguments);
}

}  // namespace tactor::lowering
