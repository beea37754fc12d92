#include "terminal.hpp"

#include <fmt/format.h>

#include <iostream>

namespace tactor::cli {

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    // fmt would escape quotes and backslashes too, so those go around it.
    const std::string_view part = text.substr(0, text.find_first_of("\"\\"));
    const std::string quoted = fmt::format("{:?}", part);
    const std::string_view separator = text.substr(part.size(), 1);
    result.append(quoted, 1, quoted.size() - 2).append(separator);
    text.remove_prefix(part.size() + separator.size());
  }
  return result;
}

void print_line(std::string_view text) { std::cout << printable(text) << '\n'; }

void print_error(std::string_view message) {
  std::string text = "tactor: ";
  for (size_t end = 0; (end = message.find('\n')) != std::string_view::npos;) {
    text += printable(message.substr(0, end)) + "\n  ";
    message.remove_prefix(end + 1);
  }
  std::cerr << text + printable(message) + '\n';
}

}  // namespace tactor::cli
