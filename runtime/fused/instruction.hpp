#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/elements.hpp"
#include "runtime/fused/draft.hpp"

namespace tactor::fused {

class Instruction;
class Program;

/// Nanoseconds of work between a loop's readings of the clock, each as long as a small iteration.
inline constexpr double kWorkBetweenReadings = 20e3;

/// The memory of one run of a program.
struct Activation final : Object {
  /// Where each value that has storage is now.
  std::vector<const void*> pointers;
  std::vector<Tensor> held;
  Tensor arena;
  std::vector<uint8_t> atoms;
  /// For each loop.
  std::vector<int64_t> iterations;

  /// These are set for each call of the procedure.
  std::span<Tensor> variables;
  std::span<Tensor> outputs;
  const KernelEnvironment* environment = nullptr;
  /// Nanoseconds of work until a loop looks at the clock, and when it should yield.
  double work_until_clock = 0;
  std::chrono::steady_clock::time_point turn_ends;

  /// While it has yielded: what it runs, and where it goes on.
  std::shared_ptr<Program> program;
  Instruction* resume_at = nullptr;
};

/// Where a static value's bytes are.
struct Address {
  Address() = default;
  Address(const Draft& draft, int value) { std::tie(root, offset) = draft.locate(value); }

  const void* in(const Activation& run) const { return advance(run.pointers[root], offset); }
  void* out(const Activation& run) const { return const_cast<void*>(in(run)); }

  int root = 0;
  int64_t offset = 0;
};

/// Gives a value as a Tensor, which is a view if the value is in the arena.
class TensorSource {
 public:
  TensorSource(const Draft& draft, int value, bool steals);
  Tensor get(Activation& run) const;

 private:
  Address address_;
  TensorInfo info_;
  /// The held tensor that it is, or is a window of; or -1.
  int64_t held_;
  bool is_window_;
  bool steals_;
  /// For a constant.
  Tensor constant_;
};

/// Takes the Tensor that becomes a held value.
class TensorSink {
 public:
  TensorSink(const Draft& draft, int value);
  /// Throws unless it has the shape that the program was made for.
  void put(Activation& run, Tensor tensor) const;
  /// Gives a static value new memory.
  void allocate(Activation& run) const {
    put(run, Tensor(dtype_, shape_, run.environment->buffers));
  }

 private:
  int value_;
  int64_t held_;
  DType dtype_;
  Shape shape_;
};

/// One step of a program. It belongs to one actor, so it may keep scratch state between runs.
class Instruction {
 public:
  virtual ~Instruction() = default;
  /// Returns the instruction to run next; null ends the run, or pauses it.
  virtual Instruction* run(Activation& run) = 0;

  Instruction* next = nullptr;
  /// For errors and traces. A chain has several ops.
  std::vector<const Node*> origins;
  /// Whether it runs its ops, and does not only prepare for them.
  bool computes = false;
  int frame = 0;
};

/// An instruction that may go elsewhere than to the next.
class Jump : public Instruction {
 public:
  Instruction* target = nullptr;
};

/// For the steps that compute or move values.
std::unique_ptr<Instruction> make_instruction(const Draft& draft, const Step& step,
                                              const Region& region);
std::unique_ptr<Instruction> make_allocation(const Draft& draft, int value);
std::unique_ptr<Instruction> make_chain(const Draft& draft, const Step& chain);

/// For those that decide what runs.
std::unique_ptr<Instruction> make_test(const Draft& draft, const Step& step,
                                       const Liveness& liveness);
/// Jumps unless `gate` holds.
std::unique_ptr<Jump> make_guard(Gate gate, const Liveness& liveness);
std::unique_ptr<Instruction> make_loop_start(int frame);
/// Jumps back, stops if the run has, and yields when its turn is over. `cost` is an iteration's.
std::unique_ptr<Jump> make_repeat(int frame, double cost);

/// A Call step: a kernel, and views of its operands that are pointed at them anew for each run.
class StaticCall {
 public:
  StaticCall(const Draft& draft, const Step& step);
  void run(Activation& run, const KernelEnvironment& environment);

 private:
  std::shared_ptr<const Specialization> kernel_;
  std::vector<Address> addresses_;
  /// The inputs, and then the outputs.
  std::vector<Tensor> views_;
  size_t inputs_;
};

}  // namespace tactor::fused
