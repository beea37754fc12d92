#include <tactor/checkpoint.hpp>

#include <utility>

#include "core/check.hpp"
#include "wire/bundle.hpp"
#include "wire/bytes.hpp"
#include "wire/file.hpp"
#include "wire/message.hpp"

namespace tactor {
namespace {

namespace fs = std::filesystem;
namespace proto = wire::proto;

void verify(const wire::Crc32c& checksum, const proto::BundleEntry& stored) {
  if (checksum.masked() != stored.crc32c()) {
    fail(Code::DataLoss, "the data is damaged: its checksum is {:08x}, but the index has {:08x}",
         checksum.masked(), stored.crc32c());
  }
}

Tensor read_numbers(const wire::InputFile& file, const proto::BundleEntry& stored,
                    const CheckpointEntry& entry) {
  if (std::cmp_not_equal(stored.size(), entry.shape.size() * size_of(entry.dtype))) {
    fail(Code::DataLoss, "{} bytes cannot be {} {}", stored.size(), entry.dtype, entry.shape);
  }
  file.check_range(stored.offset(), stored.size());
  Tensor tensor(entry.dtype, entry.shape);
  file.read(stored.offset(), stored.size(), tensor.mutable_data());
  verify(wire::Crc32c().add(wire::bytes_of(tensor)), stored);
  wire::normalize_bools(tensor);
  return tensor;
}

Tensor read_strings(const wire::InputFile& file, const proto::BundleEntry& stored,
                    const Shape& shape) {
  const std::string bytes = file.read(stored.offset(), stored.size());
  std::string_view rest = bytes;
  const std::vector<uint64_t> lengths = wire::take_lengths(rest, shape.size(), sizeof(uint32_t));
  wire::Crc32c checksum;
  for (const uint64_t length : lengths) wire::add_length(checksum, length);
  verify(checksum.add(rest), stored);
  return wire::split_strings(rest.substr(sizeof(uint32_t)), lengths, shape);
}

}  // namespace

struct CheckpointReader::State {
  fs::path prefix;
  int shards = 0;
  Entries entries;
  std::map<std::string, proto::BundleEntry, std::less<>> stored;
  /// The shards that hold any tensor.
  std::map<int, wire::InputFile> files;

  void add(const std::string& name, std::string_view bytes) {
    proto::BundleEntry& entry = stored[name];
    const bool parsed = wire::parse_binary(bytes, entry);
    const Shape shape = wire::decode(entry.shape());
    if (!parsed || !shape.is_known() || !wire::is_dtype(entry.dtype()) || entry.shard_id() < 0 ||
        entry.shard_id() >= shards) {
      fail(Code::DataLoss, "the index is damaged at tensor '{}'", name);
    }
    entries.emplace(name, CheckpointEntry{static_cast<DType>(entry.dtype()), shape});
  }
};

CheckpointReader::CheckpointReader(const fs::path& prefix) {
  // With the index and its data files open together, a later save cannot come between them.
  const wire::FolderLock lock(wire::folder_of(prefix), wire::FolderLock::Mode::Read);
  const wire::BundleIndex index(prefix);
  auto state = std::make_shared<State>();
  state->prefix = prefix;
  state->shards = index.header.num_shards();
  wire::about_file(wire::index_path(prefix), [&] {
    if (index.header.big_endian() || index.header.version().min_consumer() > wire::kBundleVersion) {
      fail(Code::Unimplemented, "the checkpoint is big-endian, or of a newer version");
    }
    for (const auto& [name, bytes] : index.entries) state->add(name, bytes);
  });
  for (const auto& named : state->stored) {
    const int shard = named.second.shard_id();
    if (!named.second.slices().empty() || state->files.contains(shard)) continue;
    const fs::path path = wire::shard_path(prefix, shard, state->shards);
    wire::about_file(path, [&] { state->files.try_emplace(shard, path); });
  }
  state_ = std::move(state);
}

const CheckpointReader::Entries& CheckpointReader::entries() const { return state_->entries; }

Tensor CheckpointReader::read(std::string_view name) const {
  const std::string& prefix = state_->prefix.native();
  const auto found = state_->entries.find(name);
  if (found == state_->entries.end()) {
    fail(Code::NotFound, "{}: the checkpoint has no tensor '{}'", prefix, name);
  }
  const CheckpointEntry& entry = found->second;
  const proto::BundleEntry& stored = state_->stored.find(name)->second;
  if (!stored.slices().empty()) {
    fail(Code::Unimplemented, "{}: '{}' is a partitioned variable, which is not supported", prefix,
         name);
  }
  if (!kValues.contains(entry.dtype)) {
    fail(Code::Unimplemented, "{}: '{}' is of {}, which is not supported", prefix, name,
         entry.dtype);
  }
  try {
    const wire::InputFile& file = state_->files.at(stored.shard_id());
    return entry.dtype == DType::String ? read_strings(file, stored, entry.shape)
                                        : read_numbers(file, stored, entry);
  } catch (const std::exception&) {
    const fs::path path = wire::shard_path(prefix, stored.shard_id(), state_->shards);
    throw Error::current().within(fmt::format("{}: tensor '{}'", path.native(), name));
  }
}

}  // namespace tactor
