#pragma once

#include <tactor/kernel.hpp>
#include <tactor/tensor.hpp>

#include <cstddef>
#include <cstdint>

// Runs of elements whose type is known only at run time.
namespace tactor {

inline const void* advance(const void* data, int64_t bytes) {
  return static_cast<const std::byte*>(data) + bytes;
}
inline void* advance(void* data, int64_t bytes) { return static_cast<std::byte*>(data) + bytes; }

void copy_elements(DType dtype, const void* from, void* to, int64_t count);

/// Sets numbers to zero and strings to empty.
void clear_elements(DType dtype, void* data, int64_t count);

/// The Cast op's conversion, between any two numeric or boolean types.
ElementFunction::Loop find_converter(DType from, DType to);

/// `tensor` as `dtype`, in memory from `pool`.
Tensor converted(const Tensor& tensor, DType dtype, BufferPool* pool);

/// The elements of an integer tensor.
Dims to_dims(const Tensor& tensor);

/// A tensor of an integer type. Throws if a value does not fit it.
Tensor from_dims(const Dims& values, DType dtype, Shape shape);

}  // namespace tactor
