#include "kernels/elementwise/broadcast.hpp"

#include <array>

#include "kernels/op.hpp"
#include "kernels/strided.hpp"

namespace tactor {
namespace {

constexpr int kMaxOperands = 3;
constexpr int64_t kTileBytes = 4096;

using Operands = std::array<const void*, kMaxOperands>;

struct Sizes {
  explicit Sizes(const OpContext& c)
      : operands(c.num_inputs()), output(static_cast<int64_t>(size_of(c.output_dtype()))) {
    for (int i = 0; i < operands; ++i) inputs[i] = static_cast<int64_t>(size_of(c.dtype(i)));
  }

  int operands;
  std::array<int64_t, kMaxOperands> inputs{};
  int64_t output;
};

/// For inputs that are all as large as the output.
void run_dense(const KernelCall& call, const ElementFunction& function, const Sizes& sizes,
               const Operands& inputs, void* output, int64_t count) {
  // Whole blocks, so that an element meets the same instructions however the work is shared.
  constexpr int64_t kBlock = 256;
  if (count <= kBlock) {
    function.loop(inputs.data(), output, count, function.parameter);
    return;
  }
  call.parallel_for(ceil_div(count, kBlock), function.cost * kBlock,
                    [&](int64_t first, int64_t last) {
                      const int64_t start = first * kBlock;
                      Operands from;
                      for (int i = 0; i < sizes.operands; ++i)
                        from[i] = advance(inputs[i], start * sizes.inputs[i]);
                      function.loop(from.data(), advance(output, start * sizes.output),
                                    std::min(last * kBlock, count) - start, function.parameter);
                    });
}

/// Goes over the output in tiles of whole rows, or of parts of one row. An input that is broadcast
/// within a tile is first written out in full, so that one dense loop serves every pattern.
class TiledBroadcast {
 public:
  TiledBroadcast(const OpContext& c, ElementFunction function, const std::vector<Shape>& shapes)
      : function_(function), sizes_(c), outer_sizes_(c.output_shape().dims()) {
    const std::span strides(outer_strides_.data(), shapes.size());
    for (int i = 0; i < sizes_.operands; ++i) {
      strides[i] = broadcast_strides(shapes[i], outer_sizes_.size());
      expand_[i] = find_block_copier(c.dtype(i));
    }
    collapse_axes(outer_sizes_, strides);
    take_last_axis(columns_, column_strides_);
    take_last_axis(rows_, row_strides_);
    const int64_t tile = kTileBytes / std::ranges::max(sizes_.inputs);
    tile_columns_ = std::min(columns_, tile);
    tile_rows_ = std::min(rows_, tile / tile_columns_);
    row_tiles_ = ceil_div(rows_, tile_rows_);
    column_tiles_ = ceil_div(columns_, tile_columns_);
    tiles_ = Shape(outer_sizes_).size() * row_tiles_ * column_tiles_;
  }

  void operator()(KernelCall& call) const {
    void* output = call.out();
    const double cost = function_.cost * static_cast<double>(tile_rows_ * tile_columns_);
    call.parallel_for(tiles_, cost, [&](int64_t first, int64_t last) {
      std::array<Expansion, kMaxOperands> expansions;
      for (int64_t tile = first; tile < last; ++tile) run_tile(call, tile, expansions, output);
    });
  }

 private:
  struct Expansion {
    /// Where it was made from, and how much of it. A bias or a scalar is written out only once.
    const void* source = nullptr;
    int64_t count = 0;
    alignas(Buffer::kAlignment) std::array<std::byte, kTileBytes> bytes;
  };

  void take_last_axis(int64_t& size, std::array<int64_t, kMaxOperands>& strides) {
    if (outer_sizes_.empty()) return;
    size = outer_sizes_.back();
    outer_sizes_.pop_back();
    for (int i = 0; i < sizes_.operands; ++i) {
      strides[i] = outer_strides_[i].back();
      outer_strides_[i].pop_back();
    }
  }

  void run_tile(const KernelCall& call, int64_t tile, std::span<Expansion> expansions,
                void* output) const {
    const int64_t column = tile % column_tiles_ * tile_columns_;
    const int64_t row = tile / column_tiles_ % row_tiles_ * tile_rows_;
    const int64_t outer = tile / column_tiles_ / row_tiles_;
    const int64_t rows = std::min(tile_rows_, rows_ - row);
    const int64_t columns = std::min(tile_columns_, columns_ - column);
    Operands inputs;
    for (int i = 0; i < sizes_.operands; ++i) {
      const int64_t offset = strided_offset(outer, outer_sizes_, outer_strides_[i]) +
                             (row * row_strides_[i]) + (column * column_strides_[i]);
      inputs[i] = advance(call.in(i), offset * sizes_.inputs[i]);
      if (column_strides_[i] == 1 && (rows == 1 || row_strides_[i] == columns)) continue;
      Expansion& expansion = expansions[i];
      if (expansion.source != inputs[i] || expansion.count < rows * columns) {
        expand_[i]({rows, columns, row_strides_[i], column_strides_[i], columns, 1}, inputs[i],
                   expansion.bytes.data());
        expansion.source = inputs[i];
        expansion.count = rows * columns;
      }
      inputs[i] = expansion.bytes.data();
    }
    const int64_t start = (((outer * rows_) + row) * columns_) + column;
    function_.loop(inputs.data(), advance(output, start * sizes_.output), rows * columns,
                   function_.parameter);
  }

  ElementFunction function_;
  Sizes sizes_;
  std::array<BlockCopier, kMaxOperands> expand_{};
  Dims outer_sizes_;
  std::array<Dims, kMaxOperands> outer_strides_;
  std::array<int64_t, kMaxOperands> row_strides_{};
  std::array<int64_t, kMaxOperands> column_strides_{};
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  int64_t tile_rows_;
  int64_t tile_columns_;
  int64_t row_tiles_;
  int64_t column_tiles_;
  int64_t tiles_;
};

/// Strings cannot live in a tile of raw bytes, so they are broadcast whole.
Kernel string_kernel(const OpContext& c, ElementFunction function, std::vector<Shape> shapes) {
  return [function, sizes = Sizes(c), shapes = std::move(shapes),
          shape = c.output_shape()](KernelCall& call) {
    std::array<Tensor, kMaxOperands> whole;
    Operands inputs;
    for (int i = 0; i < sizes.operands; ++i) {
      whole[i] = broadcast_tensor(call, call.input(i).reshaped(shapes[i]), shape);
      inputs[i] = whole[i].data();
    }
    run_dense(call, function, sizes, inputs, call.out(), shape.size());
  };
}

}  // namespace

void broadcast_shape(OpContext& c) {
  Shape shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    std::optional<Shape> wider = broadcast_shapes(shape, c.shape(i));
    if (!wider) {
      std::string shapes;
      for (int j = 0; j < c.num_inputs(); ++j) {
        shapes += fmt::format("{}{} is {}", j > 0 ? ", " : "", c.input_name(j), c.shape(j));
      }
      fail(Code::InvalidArgument, "shapes do not broadcast: {}", shapes);
    }
    shape = *std::move(wider);
  }
  c.set_shape(0, std::move(shape));
}

Kernel broadcasting_kernel(const OpContext& c, ElementFunction function,
                           std::vector<Shape> shapes) {
  const int64_t count = c.output_shape().size();
  bool is_dense = true;
  for (int i = 0; i < c.num_inputs(); ++i) is_dense &= c.shape(i).size() == count;
  if (is_dense) {
    return [function, sizes = Sizes(c), count](KernelCall& call) {
      Operands inputs;
      for (int i = 0; i < sizes.operands; ++i) inputs[i] = call.in(i);
      run_dense(call, function, sizes, inputs, call.out(), count);
    };
  }
  for (auto i = static_cast<int>(shapes.size()); i < c.num_inputs(); ++i)
    shapes.push_back(c.shape(i));
  if (c.dtype(c.num_inputs() - 1) == DType::String)
    return string_kernel(c, function, std::move(shapes));
  return TiledBroadcast(c, function, shapes);
}

Output unbroadcast_operand(const GradientContext& g, int input, const Output& gradient) {
  const Shape& own = g.input(input).shape();
  const Shape& other = g.input(1 - input).shape();
  bool is_whole = other.rank() == 0 || (other.has_rank() && own.rank() >= other.rank());
  for (int back = 1; is_whole && back <= other.rank(); ++back) {
    is_whole = other[-back] == 1 || own[-back] > 1;
  }
  return is_whole ? gradient : unbroadcast(gradient, g.input(input));
}

}  // namespace tactor
