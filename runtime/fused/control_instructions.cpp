#include <algorithm>

#include "core/check.hpp"
#include "runtime/fused/instruction.hpp"

namespace tactor::fused {
namespace {

class Test final : public Instruction {
 public:
  Test(const Draft& draft, const Step& step, const Liveness& liveness)
      : atom_(step.index),
        if_live_(liveness.atoms_of(liveness.atoms()[step.index].gates[0])),
        predicate_(draft, step.reads[0]),
        node_(step.origin) {
    const TensorInfo& known = draft.values[step.reads[0]].info;
    if (known.shape.rank() != 0 || known.dtype != DType::Bool)
      unchecked_.emplace(draft, step.reads[0], false);
  }

  Instruction* run(Activation& run) override {
    const bool is_live = holds(run, if_live_);
    if (is_live && unchecked_) check(unchecked_->get(run));
    const bool is_true = is_live && *static_cast<const uint8_t*>(predicate_.in(run)) != 0;
    run.atoms[atom_] = is_live && !is_true ? 1 : 0;
    run.atoms[atom_ + 1] = is_true ? 1 : 0;
    return next;
  }

 private:
  /// The Switch's own rules say what is wrong.
  void check(const Tensor& predicate) const {
    if (predicate.rank() == 0 && predicate.dtype() == DType::Bool) return;
    const Specialization refused(*node_, std::array{Tensor(), predicate});
  }

  int atom_;
  std::vector<int> if_live_;
  Address predicate_;
  const Node* node_;
  std::optional<TensorSource> unchecked_;
};

class Either final : public Instruction {
 public:
  Either(int atom, const Liveness& liveness) : atom_(atom) {
    for (const Gate gate : liveness.atoms()[atom].gates)
      alternatives_.push_back(liveness.atoms_of(gate));
  }
  Instruction* run(Activation& run) override {
    run.atoms[atom_] =
        std::ranges::any_of(alternatives_, [&](const auto& atoms) { return holds(run, atoms); })
            ? 1
            : 0;
    return next;
  }

 private:
  int atom_;
  std::vector<std::vector<int>> alternatives_;
};

class Guard final : public Jump {
 public:
  explicit Guard(std::vector<int> atoms) : atoms_(std::move(atoms)) {}
  Instruction* run(Activation& run) override { return holds(run, atoms_) ? next : target; }

 private:
  std::vector<int> atoms_;
};

class LoopStart final : public Instruction {
 public:
  explicit LoopStart(int loop) : loop_(loop) {}
  Instruction* run(Activation& run) override {
    run.iterations[loop_] = 0;
    return next;
  }

 private:
  int loop_;
};

class Repeat final : public Jump {
 public:
  Repeat(int loop, double cost) : loop_(loop), cost_(cost) {}

  Instruction* run(Activation& run) override {
    ++run.iterations[loop_];
    const std::atomic<bool>* stopped = run.environment->stopped;
    if (stopped != nullptr && stopped->load(std::memory_order_relaxed))
      fail(Code::Cancelled, "the run has stopped");
    run.work_until_clock -= cost_;
    if (run.work_until_clock > 0 || !turn_is_over(run)) return target;
    run.resume_at = target;
    return nullptr;
  }

 private:
  static bool turn_is_over(Activation& run) {
    constexpr auto kTurn = std::chrono::milliseconds(1);
    run.work_until_clock = kWorkBetweenReadings;
    const auto now = std::chrono::steady_clock::now();
    if (run.turn_ends == std::chrono::steady_clock::time_point()) run.turn_ends = now + kTurn;
    return now >= run.turn_ends;
  }

  int loop_;
  double cost_;
};

}  // namespace

std::unique_ptr<Instruction> make_test(const Draft& draft, const Step& step,
                                       const Liveness& liveness) {
  if (step.kind == Step::Kind::Either) return std::make_unique<Either>(step.index, liveness);
  return std::make_unique<Test>(draft, step, liveness);
}

std::unique_ptr<Jump> make_guard(Gate gate, const Liveness& liveness) {
  return std::make_unique<Guard>(liveness.atoms_of(gate));
}

std::unique_ptr<Instruction> make_loop_start(int frame) {
  return std::make_unique<LoopStart>(frame);
}

std::unique_ptr<Jump> make_repeat(int frame, double cost) {
  return std::make_unique<Repeat>(frame, cost);
}

}  // namespace tactor::fused
