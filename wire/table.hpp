#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

// LevelDB's table file: sorted keys and values, in blocks with checksums.
namespace tactor::wire {

using Table = std::map<std::string, std::string, std::less<>>;

/// Throws DataLoss.
Table parse_table(std::string_view bytes);
std::string serialize_table(const Table& table);

}  // namespace tactor::wire
