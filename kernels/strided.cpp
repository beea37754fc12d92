#include "kernels/strided.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/elements.hpp"
#include "core/shape_math.hpp"

namespace tactor {
namespace {

// A transpose goes by square tiles, so that both sides use whole cache lines.
constexpr int64_t kTile = 16;

template <class T>
void copy_block(const Block& block, const void* from, void* to) {
  const auto [rows, columns, from_row, from_column, to_row, to_column] = block;
  const auto* source = static_cast<const T*>(from);
  auto* target = static_cast<T*>(to);
  if (to_column == 1 && from_column == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(source + (row * from_row), columns, target + (row * to_row));
    }
  } else if (to_column == 1 && from_column == 0) {
    for (int64_t row = 0; row < rows; ++row) {
      const T value = source[row * from_row];
      std::fill_n(target + (row * to_row), columns, value);
    }
  } else {
    const int64_t width = from_row == 1 ? kTile : columns;
    for (int64_t first = 0; first < columns; first += width) {
      const int64_t last = std::min(first + width, columns);
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = first; column < last; ++column) {
          target[(row * to_row) + (column * to_column)] =
              source[(row * from_row) + (column * from_column)];
        }
      }
    }
  }
}

}  // namespace

void collapse_axes(Dims& sizes, std::span<Dims> strides) {
  int kept = 0;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    const int64_t size = sizes[axis];
    if (size == 1) continue;
    const bool joins = kept > 0 && std::ranges::all_of(strides, [&](const Dims& walk) {
                         return walk[kept - 1] == walk[axis] * size;
                       });
    if (joins) {
      sizes[kept - 1] *= size;
    } else {
      sizes[kept++] = size;
    }
    for (Dims& walk : strides) walk[kept - 1] = walk[axis];
  }
  sizes.resize(kept);
  for (Dims& walk : strides) walk.resize(kept);
}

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

StridedCopy::StridedCopy(DType dtype, Dims sizes, Strided from, Strided to)
    : copy_(find_block_copier(dtype)), element_size_(static_cast<int64_t>(size_of(dtype))) {
  std::array strides{std::move(from.strides), std::move(to.strides)};
  collapse_axes(sizes, strides);
  const auto take_axis = [&](int axis, int64_t& size, int64_t& from_stride, int64_t& to_stride) {
    size = sizes[axis];
    from_stride = strides[0][axis];
    to_stride = strides[1][axis];
    sizes.erase(axis);
    for (Dims& walk : strides) walk.erase(axis);
  };
  if (!sizes.empty()) {
    take_axis(sizes.size() - 1, block_.columns, block_.from_column_stride, block_.to_column_stride);
  }
  if (!sizes.empty()) {
    // The axis that is dense in the source makes the rows, if the columns are not.
    const auto dense = static_cast<int>(std::ranges::find(strides[0], 1) - strides[0].begin());
    const bool transposes = dense < sizes.size() && std::abs(block_.from_column_stride) > 1;
    take_axis(transposes ? dense : sizes.size() - 1, block_.rows, block_.from_row_stride,
              block_.to_row_stride);
  }
  for (const int64_t size : sizes) outer_count_ *= size;
  outer_sizes_ = std::move(sizes);
  from_ = {from.offset, std::move(strides[0])};
  to_ = {to.offset, std::move(strides[1])};
}

StridedCopy::StridedCopy(DType dtype, const Dims& sizes, Strided from)
    : StridedCopy(dtype, sizes, std::move(from), {0, row_major_strides(sizes)}) {}

void StridedCopy::run(const KernelCall& call, const void* from, void* to) const {
  if (block_.columns == 0) return;
  constexpr int64_t kElementsPerBand = 4096;
  const int64_t band =
      std::max(block_.from_row_stride == 1 ? kTile : 1, kElementsPerBand / block_.columns);
  const int64_t bands = ceil_div(block_.rows, band);
  const double per_element =
      block_.from_column_stride > 1 ? 0.4 : 0.02 * static_cast<double>(element_size_);
  const double cost =
      per_element * static_cast<double>(std::min(band, block_.rows) * block_.columns);
  call.parallel_for(outer_count_ * bands, cost, [&](int64_t first, int64_t last) {
    for (int64_t item = first; item < last; ++item) {
      const int64_t outer = item / bands;
      const int64_t row = item % bands * band;
      Block part = block_;
      part.rows = std::min(band, block_.rows - row);
      const int64_t source = from_.offset + strided_offset(outer, outer_sizes_, from_.strides) +
                             (row * block_.from_row_stride);
      const int64_t target = to_.offset + strided_offset(outer, outer_sizes_, to_.strides) +
                             (row * block_.to_row_stride);
      copy_(part, advance(from, source * element_size_), advance(to, target * element_size_));
    }
  });
}

Tensor broadcast_tensor(const KernelCall& call, const Tensor& tensor, const Shape& shape) {
  if (tensor.size() == shape.size()) return tensor.reshaped(shape);
  Tensor result = call.scratch(tensor.dtype(), shape);
  StridedCopy(tensor.dtype(), shape.dims(), {0, broadcast_strides(tensor.shape(), shape.rank())})
      .run(call, tensor.data(), result.mutable_data());
  return result;
}

}  // namespace tactor
