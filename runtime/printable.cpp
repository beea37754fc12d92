#include <tactor/inspect.hpp>

#include <fmt/format.h>

namespace tactor {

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

}  // namespace tactor
