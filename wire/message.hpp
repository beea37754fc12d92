#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

// Calls into protobuf, made so that it throws where it would log.
namespace tactor::wire {

using Message = google::protobuf::Message;

/// Throws ResourceExhausted if protobuf cannot handle a message of this size.
void check_message_size(uint64_t bytes);

/// All of a file that should hold one message.
std::string read_message_file(const std::filesystem::path& path);

[[nodiscard]] bool parse_binary(std::string_view bytes, Message& message);
/// Errors give the line and the column.
void parse_text(std::string_view text, Message& message);

std::string to_binary(const Message& message);
std::string to_text(const Message& message);

}  // namespace tactor::wire
