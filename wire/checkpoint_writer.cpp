#include <tactor/checkpoint.hpp>

#include <google/protobuf/io/coded_stream.h>

#include <array>

#include "core/check.hpp"
#include "wire/bundle.hpp"
#include "wire/bytes.hpp"
#include "wire/checkpoint_state.hpp"
#include "wire/file.hpp"
#include "wire/message.hpp"

// Only the rename of the index commits a save, so the new data file must not have the name of the
// one that the old index reads. That name holds the number of shards. So a save over a checkpoint
// of one shard commits as two shards, the second empty, and then moves back in a second commit.
namespace tactor {
namespace {

namespace fs = std::filesystem;
namespace proto = wire::proto;

void write_varint(wire::OutputFile& file, uint64_t value) {
  std::array<uint8_t, 10> bytes{};
  const uint8_t* end =
      google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data());
  file.write({reinterpret_cast<const char*>(bytes.data()), reinterpret_cast<const char*>(end)});
}

proto::BundleEntry write_tensor(wire::OutputFile& file, const Tensor& tensor) {
  proto::BundleEntry entry;
  entry.set_dtype(wire::encode(tensor.dtype()));
  *entry.mutable_shape() = wire::encode(tensor.shape());
  entry.set_offset(file.size());
  wire::Crc32c checksum;
  const auto write = [&](std::string_view bytes) {
    checksum.add(bytes);
    file.write(bytes);
  };
  if (tensor.dtype() == DType::String) {
    for (const std::string& value : tensor.values<std::string>()) {
      write_varint(file, value.size());
      wire::add_length(checksum, value.size());
    }
    write(wire::bytes_of(checksum.masked()));
    for (const std::string& value : tensor.values<std::string>()) write(value);
  } else {
    write(wire::bytes_of(tensor));
  }
  entry.set_size(file.size() - entry.offset());
  entry.set_crc32c(checksum.masked());
  return entry;
}

void write_index(wire::OutputFile& file, wire::Table& entries, int shards) {
  proto::BundleHeader header;
  header.set_num_shards(shards);
  header.mutable_version()->set_producer(wire::kBundleVersion);
  entries[""] = wire::to_binary(header);
  file.write(wire::serialize_table(entries));
  file.sync();
}

/// 0 if there is no checkpoint to keep whole.
int count_shards(const fs::path& prefix) {
  try {
    return wire::BundleIndex(prefix).header.num_shards();
  } catch (const Error& error) {
    if (error.code() != Code::NotFound && error.code() != Code::DataLoss) throw;
    return 0;
  }
}

/// Gives a checkpoint of two shards the file names of one, which scripts expect. The save has
/// succeeded whether or not this does: some file systems have no hard links.
void move_to_one_shard(const fs::path& prefix, wire::Table& entries) {
  std::error_code error;
  fs::create_hard_link(wire::shard_path(prefix, 0, 2), wire::shard_path(prefix, 0, 1), error);
  if (error) return;
  try {
    const fs::path folder = wire::folder_of(prefix);
    wire::sync_folder(folder);
    wire::OutputFile index(folder);
    write_index(index, entries, 1);
    index.commit(wire::index_path(prefix));
  } catch (const Error&) {
    return;  // Either index finds its data, and the next save deletes the spare name.
  }
  wire::remove_shards(prefix, 1);
}

void commit(const fs::path& prefix, wire::OutputFile& data, wire::Table& entries) {
  const fs::path folder = wire::folder_of(prefix);
  const wire::FolderLock lock(folder, wire::FolderLock::Mode::Write);
  const int shards = count_shards(prefix) == 1 ? 2 : 1;
  wire::OutputFile index(folder);
  write_index(index, entries, shards);
  if (shards == 2) wire::OutputFile(folder).commit(wire::shard_path(prefix, 1, 2));
  data.commit(wire::shard_path(prefix, 0, shards));
  index.commit(wire::index_path(prefix));
  wire::remove_shards(prefix, shards);
  if (shards == 2) move_to_one_shard(prefix, entries);
}

}  // namespace

void write_checkpoint(const fs::path& prefix, const NamedTensors& tensors) {
  wire::about_file(prefix, [&] {
    wire::check_prefix(prefix);
    for (const auto& [name, tensor] : tensors) {
      require(!name.empty() && name[0] != '\0', "a tensor has no name");
      require(kValues.contains(tensor.dtype()), "cannot write '{}', of type {}", name,
              tensor.dtype());
    }
    const fs::path folder = wire::folder_of(prefix);
    wire::make_folder(folder);
    wire::remove_abandoned_files(folder);

    wire::OutputFile data(folder);
    wire::Table entries;
    for (const auto& [name, tensor] : tensors) {
      entries.emplace(name, wire::to_binary(write_tensor(data, tensor)));
    }
    data.sync();
    commit(prefix, data, entries);
  });
}

}  // namespace tactor
