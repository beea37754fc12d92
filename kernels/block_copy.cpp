// The loops behind find_block_copier.
#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "kernels/simd.hpp"
#include "kernels/strided.hpp"

namespace tactor {
namespace {

/// Rows of `bytes`, with strides in bytes. A call to memcpy would cost more than a short row, so
/// one of Size to 2 * Size bytes goes as two moves of a fixed size, which may overlap.
template <int64_t Size = 64>
void copy_byte_rows(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                    int64_t rows, int64_t bytes) {
  if constexpr (Size > 0) {
    if (bytes < Size)
      return copy_byte_rows<Size / 2>(from, from_stride, to, to_stride, rows, bytes);
    for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
      if (Size == 64 && bytes > 2 * Size) {
        std::memcpy(to, from, bytes);
      } else {
        std::memcpy(to, from, Size);
        std::memcpy(to + bytes - Size, from + bytes - Size, Size);
      }
    }
  }
}

/// Transposes a square in registers: each pass interleaves its upper and lower halves.
template <class T, int... Lane>
void transpose_square(const T* from, int64_t from_stride, T* to, int64_t to_stride,
                      std::integer_sequence<int, Lane...> /*lanes*/) {
  constexpr int kSide = sizeof...(Lane);
  using Line [[gnu::vector_size(kSide * sizeof(T))]] = T;
  Line lines[kSide];
  Line mixed[kSide];
  (std::memcpy(&lines[Lane], from + (Lane * from_stride), sizeof(Line)), ...);
#pragma GCC unroll 4
  for (int pass = 1; pass < kSide; pass *= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      const Line a = lines[i];
      const Line b = lines[i + (kSide / 2)];
      mixed[2 * i] = __builtin_shufflevector(a, b, ((Lane / 2) + (Lane % 2 * kSide))...);
      mixed[(2 * i) + 1] =
          __builtin_shufflevector(a, b, (((kSide + Lane) / 2) + (Lane % 2 * kSide))...);
    }
    ((lines[Lane] = mixed[Lane]), ...);
  }
  (std::memcpy(to + (Lane * to_stride), &lines[Lane], sizeof(Line)), ...);
}

/// Interleaves or separates a few channels, as those of an image. The loops vectorise because
/// their number is a constant. False if the block is not of this kind.
template <class T, int Channels = 4>
bool transpose_channels(const Block& block, const T* __restrict from, T* __restrict to) {
  if constexpr (Channels < 2) {
    return false;
  } else {
    const auto [rows, columns, from_row, from_column, to_row, to_column] = block;
    if (columns == Channels && to_row == Channels) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int i = 0; i < Channels; ++i) to[(row * Channels) + i] = from[row + (i * from_column)];
      }
      return true;
    }
    if (from_column != Channels) return transpose_channels<T, Channels - 1>(block, from, to);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < columns; ++i) to[(row * to_row) + i] = from[row + (i * Channels)];
    }
    return true;
  }
}

/// Covers the block with the largest squares that fit, the last ones overlapping their neighbours.
/// False if there is no quick way.
template <class T, int Side = std::min<int>(16, kVectorBytes / sizeof(T))>
bool transpose_block(const Block& block, const T* from, T* to) {
  if constexpr (!std::is_integral_v<T>) {
    return false;
  } else if constexpr (Side < 4) {
    return transpose_channels(block, from, to);
  } else {
    const auto [rows, columns, from_row, from_column, to_row, to_column] = block;
    if (rows < Side || columns < Side) return transpose_block<T, Side / 2>(block, from, to);
    for (int64_t top = 0; top < rows; top += Side) {
      const int64_t row = std::min(top, rows - Side);
      for (int64_t left = 0; left < columns; left += Side) {
        const int64_t column = std::min(left, columns - Side);
        transpose_square(from + row + (column * from_column), from_column,
                         to + (row * to_row) + column, to_row,
                         std::make_integer_sequence<int, Side>());
      }
    }
    return true;
  }
}

template <class T>
void copy_one_by_one(Block block, const T* from, T* to) {
  if (block.columns < 8 && block.rows > block.columns) {
    // The inner loop should be the long one.
    std::swap(block.rows, block.columns);
    std::swap(block.from_row_stride, block.from_column_stride);
    std::swap(block.to_row_stride, block.to_column_stride);
  }
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* source = from + (row * block.from_row_stride);
    T* target = to + (row * block.to_row_stride);
#pragma GCC unroll 4
    for (int64_t column = 0; column < block.columns; ++column) {
      target[column * block.to_column_stride] = source[column * block.from_column_stride];
    }
  }
}

template <class T>
void copy_block(const Block& block, const void* from, void* to) {
  const auto [rows, columns, from_row, from_column, to_row, to_column] = block;
  const auto* source = static_cast<const T*>(from);
  auto* target = static_cast<T*>(to);
  constexpr int64_t kSize = sizeof(T);
  if (to_column != 1 || !std::is_trivially_copyable_v<T>) {
    return copy_one_by_one(block, source, target);
  }
  if (from_column == 1) {
    copy_byte_rows(static_cast<const std::byte*>(from), from_row * kSize,
                   static_cast<std::byte*>(to), to_row * kSize, rows, columns * kSize);
  } else if (from_column == 0 && columns >= 8) {
    for (int64_t row = 0; row < rows; ++row) {
      const T value = source[row * from_row];
      std::fill_n(target + (row * to_row), columns, value);
    }
  } else if (from_column == -1 && columns >= 8) {
    for (int64_t row = 0; row < rows; ++row) {
      const T* end = source + (row * from_row) + 1;
      std::reverse_copy(end - columns, end, target + (row * to_row));
    }
  } else if (from_row != 1 || !transpose_block(block, source, target)) {
    copy_one_by_one(block, source, target);
  }
}

}  // namespace

BlockCopier find_block_copier(DType dtype) {
  if (dtype == DType::String) return copy_block<std::string>;
  switch (size_of(dtype)) {
    case 1:
      return copy_block<uint8_t>;
    case 2:
      return copy_block<uint16_t>;
    case 4:
      return copy_block<uint32_t>;
    case 8:
      return copy_block<uint64_t>;
    default:
      return copy_block<Complex128>;
  }
}

}  // namespace tactor
