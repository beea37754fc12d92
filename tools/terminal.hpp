#pragma once

#include <string>
#include <string_view>

// Output that holds text from files, which must not be able to control the terminal.
namespace tactor::cli {

/// `text` with escapes for control characters and for bytes that are not UTF-8.
std::string printable(std::string_view text);

/// Writes `text`, made printable, as one line of standard output.
void print_line(std::string_view text);

/// Writes `message` to standard error. Its later lines are indented.
void print_error(std::string_view message);

}  // namespace tactor::cli
