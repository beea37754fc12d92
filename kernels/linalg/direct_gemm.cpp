#include "kernels/linalg/direct_gemm.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/shape_math.hpp"
#include "kernels/simd.hpp"
#include "kernels/strided.hpp"

namespace tactor {
namespace {

constexpr int64_t kWidth = kLanes<float>;
/// A tile's sums fill most of the registers. With one row, it takes twice the vectors.
constexpr int kTileRows = 6;
constexpr int kTileVectors = kVectorRegisters / 8;

/// Some columns of the product.
struct Panel {
  const float* a;
  int64_t a_row_stride;
  int64_t a_step;
  const float* b;
  int64_t b_step;
  float* c;
  int64_t c_row_stride;
  int64_t k;
  int64_t columns;
};

template <int Rows, int Vectors>
void multiply_tile(const Panel& panel, int64_t first_row) {
  // A multiply-add takes several cycles, so a small tile keeps separate sums along k.
  constexpr int kChains = Rows * Vectors <= 2 ? 4 : (Rows * Vectors <= 4 ? 2 : 1);
  using Sums = std::array<std::array<Vector<float>, Vectors>, Rows>;
  const FirstLanes<float> tail(panel.columns - ((Vectors - 1) * kWidth));
  const float* a = panel.a + (first_row * panel.a_row_stride);
  const float* b = panel.b;
  const int64_t a_row_stride = panel.a_row_stride;
  const auto add_term = [&](Sums& sums) [[gnu::always_inline]] {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      const Vector<float> weights =
          v + 1 < Vectors ? load(b + (v * kWidth)) : tail.load(b + (v * kWidth));
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) sums[row][v] += a[row * a_row_stride] * weights;
    }
    a += panel.a_step;
    b += panel.b_step;
  };
  std::array<Sums, kChains> chains{};
  for (int64_t round = panel.k / kChains; round > 0; --round) {
#pragma GCC unroll 4
    for (int chain = 0; chain < kChains; ++chain) add_term(chains[chain]);
  }
  for (int64_t rest = panel.k % kChains; rest > 0; --rest) add_term(chains[0]);
  float* c = panel.c + (first_row * panel.c_row_stride);
  const int64_t c_row_stride = panel.c_row_stride;
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      Vector<float> sum = chains[0][row][v];
      for (int chain = 1; chain < kChains; ++chain) sum += chains[chain][row][v];
      float* to = c + (row * c_row_stride) + (v * kWidth);
      v + 1 < Vectors ? store(to, sum) : tail.store(to, sum);
    }
  }
}

using Tile = void (*)(const Panel&, int64_t);

template <int Rows, size_t... Less>
constexpr std::array<Tile, 2 * kTileVectors> tiles_of(std::index_sequence<Less...> /*vectors*/) {
  return {multiply_tile<Rows, Less + 1>...};
}

template <size_t... Less>
constexpr auto tile_table(std::index_sequence<Less...> /*rows*/) {
  return std::array{
      tiles_of<Less + 1>(std::make_index_sequence<(Less == 0 ? 2 : 1) * kTileVectors>())...};
}

/// By rows and vectors, each less one.
constexpr auto kTiles = tile_table(std::make_index_sequence<kTileRows>());

int64_t panel_width_for(int64_t rows) { return (rows == 1 ? 2 : 1) * kTileVectors * kWidth; }

/// `b_of(column, columns)` gives a panel's first row, and the distance to its next.
template <class FindPanel>
void multiply_panels(const Gemm& gemm, int64_t width, const void* a, void* c, FindPanel b_of) {
  // These rows of A stay in the cache while the panels go by.
  constexpr int64_t kBlockRows = 16 * kTileRows;
  for (int64_t block = 0; block < gemm.m; block += kBlockRows) {
    const int64_t end = std::min(block + kBlockRows, gemm.m);
    for (int64_t column = 0; column < gemm.n; column += width) {
      const int64_t columns = std::min(width, gemm.n - column);
      const auto [b, b_step] = b_of(column, columns);
      const Panel panel{static_cast<const float*>(a),
                        gemm.transpose_a ? 1 : gemm.a_stride,
                        gemm.transpose_a ? gemm.a_stride : 1,
                        b,
                        b_step,
                        static_cast<float*>(c) + column,
                        gemm.c_stride,
                        gemm.k,
                        columns};
      for (int64_t row = block; row < end; row += kTileRows)
        kTiles[std::min<int64_t>(kTileRows, end - row) - 1][(columns - 1) / kWidth](panel, row);
    }
  }
}

int64_t padded(int64_t columns) { return ceil_div(columns, kWidth) * kWidth; }

}  // namespace

void direct_gemm(const Gemm& gemm, const void* a, const void* b, void* c) {
  multiply_panels(gemm, panel_width_for(gemm.m), a, c, [&](int64_t column, int64_t /*columns*/) {
    return std::pair(static_cast<const float*>(b) + column, gemm.b_stride);
  });
}

PackedWeights::PackedWeights(const Gemm& gemm, const float* b)
    : panel_width_(panel_width_for(gemm.m)),
      panels_(Tensor::zeros<float>({gemm.k, padded(gemm.n)})) {
  const int64_t row_stride = gemm.transpose_b ? 1 : gemm.b_stride;
  const int64_t column_stride = gemm.transpose_b ? gemm.b_stride : 1;
  for (int64_t column = 0; column < gemm.n; column += panel_width_) {
    const int64_t columns = std::min(panel_width_, gemm.n - column);
    find_block_copier(DType::Float)(
        {gemm.k, columns, row_stride, column_stride, padded(columns), 1},
        b + (column * column_stride), panels_.mutable_values<float>().data() + (column * gemm.k));
  }
}

void PackedWeights::multiply(const Gemm& part, int64_t column, const void* a, void* c) const {
  multiply_panels(part, panel_width_, a, c, [&](int64_t within, int64_t columns) {
    return std::pair(static_cast<const float*>(panels_.data()) + ((column + within) * part.k),
                     padded(columns));
  });
}

}  // namespace tactor
