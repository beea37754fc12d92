#include <array>

#include "core/shape_math.hpp"
#include "runtime/fused/instruction.hpp"

namespace tactor::fused {
namespace {

/// Runs elementwise steps over one tile after another, so that memory is passed over once.
class Chain final : public Instruction {
 public:
  Chain(const Draft& draft, const Step& chain)
      : count_(draft.values[chain.writes[0]].info.shape.size()) {
    for (const Step& part : chain.parts) {
      if (part.kind == Step::Kind::Call) {
        producer_.emplace(draft, part);
        continue;
      }
      Link& link = links_.emplace_back(Link{part.function, {}, operand(draft, part.writes[0])});
      for (const int value : part.reads) link.inputs.push_back(operand(draft, value));
      cost_ += part.function.cost;
    }
  }

  Instruction* run(Activation& run) override {
    for (Pattern& pattern : patterns_)
      pattern.copy(pattern.block, pattern.source.in(run), pattern.repeated.mutable_data());
    const auto over = [&](int64_t first, int64_t last) { run_range(run, first, last); };
    KernelEnvironment environment = *run.environment;
    if (producer_) {
      const RangeBody epilogue(over);
      environment.epilogue = &epilogue;
      producer_->run(run, environment);
    } else {
      KernelCall(*origins[0]->op, {}, {}, {}, environment)
          .parallel_for(ceil_div(count_, kTileElements), cost_ * kTileElements,
                        [&](int64_t first, int64_t last) {
                          over(first * kTileElements, std::min(last * kTileElements, count_));
                        });
    }
    return next;
  }

 private:
  struct Operand {
    Address address;
    int64_t element_size;
    /// Its elements repeat after this many: the chain's count, unless it is broadcast.
    int64_t period;
    int tile = -1;
    /// A short period is read from here, where it is repeated to cover a tile from any start.
    const void* repeated = nullptr;
  };
  struct Link {
    ElementFunction function;
    std::vector<Operand> inputs;
    Operand output;
  };
  struct Pattern {
    BlockCopier copy;
    Block block;
    Address source;
    Tensor repeated;
  };

  Operand operand(const Draft& draft, int value) {
    const TensorInfo& info = draft.values[value].info;
    Operand result{{draft, value}, static_cast<int64_t>(size_of(info.dtype)), info.shape.size()};
    const Value& root = draft.values[result.address.root];
    if (root.storage == Value::Storage::Tile) result.tile = static_cast<int>(root.place);
    const int64_t period = result.period;
    if (period < kTileElements) {
      const int64_t repeats = ceil_div(kTileElements, period) + 1;
      const Block block = period == 1 ? Block{.columns = repeats, .from_column_stride = 0}
                                      : Block{repeats, period, 0, 1, period, 1};
      patterns_.push_back({find_block_copier(info.dtype), block, result.address,
                           Tensor(info.dtype, {repeats, period})});
      result.repeated = patterns_.back().repeated.data();
    } else if (period < count_) {
      long_periods_.push_back(period);
    }
    return result;
  }

  void run_range(const Activation& run, int64_t first, int64_t last) const {
    alignas(Buffer::kAlignment)
        std::array<std::array<std::byte, kTileElements * kLargestTileElement>, kChainTiles>
            tiles;
    while (first < last) {
      int64_t length = std::min(kTileElements, last - first);
      for (const int64_t period : long_periods_)
        length = std::min(length, period - (first % period));
      const auto locate = [&](const Operand& of) -> const void* {
        if (of.tile >= 0) return tiles[of.tile].data();
        const int64_t start = of.period == count_ ? first : first % of.period;
        return advance(of.repeated != nullptr ? of.repeated : of.address.in(run),
                       start * of.element_size);
      };
      for (const Link& link : links_) {
        std::array<const void*, 3> inputs;
        std::ranges::transform(link.inputs, inputs.begin(), locate);
        link.function.loop(inputs.data(), const_cast<void*>(locate(link.output)), length,
                           link.function.parameter);
      }
      first += length;
    }
  }

  int64_t count_;
  /// For one element.
  double cost_ = 0;
  std::optional<StaticCall> producer_;
  std::vector<Link> links_;
  std::vector<Pattern> patterns_;
  std::vector<int64_t> long_periods_;
};

}  // namespace

std::unique_ptr<Instruction> make_chain(const Draft& draft, const Step& chain) {
  return std::make_unique<Chain>(draft, chain);
}

}  // namespace tactor::fused
