#pragma once

#include <tactor/error.hpp>
#include <tactor/tensor.hpp>

#include <filesystem>

// NumPy's .npy files.
namespace tactor {

/// Reads either byte order and either axis order. Both of NumPy's string types give strings, the
/// Unicode one as UTF-8. Two-byte void, which is how NumPy saves bfloat16, gives bfloat16.
Tensor read_npy(const std::filesystem::path& path);

/// Writes bfloat16 as float32, and strings as NumPy's S type, which drops zero bytes at their
/// ends. It replaces the file in one step, or leaves it as it was.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace tactor
