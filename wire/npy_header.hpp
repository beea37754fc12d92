#pragma once

#include <tactor/tensor.hpp>

#include <cstdint>
#include <string>

#include "wire/file.hpp"

namespace tactor::wire {

/// What stands before the elements in an .npy file.
struct NpyHeader {
  DType dtype = DType::Invalid;
  Shape shape;
  /// Bytes per element. Strings are padded with zeros to this size.
  int64_t item_size = 0;
  /// Whether strings are UTF-32.
  bool unicode = false;
  bool big_endian = false;
  /// Whether the first axis varies fastest.
  bool fortran_order = false;
  /// Where the elements start.
  int64_t offset = 0;
};

NpyHeader read_npy_header(const InputFile& file);

/// The header of a little-endian, row-major array.
std::string format_npy_header(DType dtype, int64_t item_size, const Shape& shape);

}  // namespace tactor::wire
