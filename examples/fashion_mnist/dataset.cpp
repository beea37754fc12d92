#include "dataset.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <memory>
#include <stdexcept>

namespace {

/// An IDX file of bytes: 0, 0, 8, the rank, each size as a big-endian 32-bit number, then the data.
tactor::Tensor read_idx(const std::filesystem::path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) {
    throw std::runtime_error(
        fmt::format("cannot open {}: is dataset-fashion-mnist installed?", path.string()));
  }
  const auto damaged = [&] {
    return std::runtime_error(path.string() + " is not a whole IDX file of bytes");
  };
  const auto read_word = [&] {
    std::array<uint8_t, 4> bytes{};
    if (gzfread(bytes.data(), bytes.size(), 1, file.get()) != 1) throw damaged();
    return int64_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
  };
  const int64_t magic = read_word();
  if (magic >> 8 != 8) throw damaged();
  tactor::Dims sizes(static_cast<int>(magic % 256));
  for (int64_t& size : sizes) size = read_word();
  tactor::Tensor data(tactor::DType::UInt8, sizes);
  if (gzfread(data.mutable_data(), 1, data.size_in_bytes(), file.get()) != data.size_in_bytes())
    throw damaged();
  return data;
}

}  // namespace

Dataset read_dataset(const std::filesystem::path& folder, std::string_view part) {
  return {
      read_idx(folder / fmt::format("{}-images-idx3-ubyte.gz", part)),
      read_idx(folder / fmt::format("{}-labels-idx1-ubyte.gz", part)).cast(tactor::DType::Int64)};
}
