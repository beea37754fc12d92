#pragma once

#include <tactor/error.hpp>
#include <tactor/tensor.hpp>

#include <fmt/core.h>

#include <string_view>

/// Lets fmt print a type by its to_string.
template <class T>
  requires std::is_same_v<T, tactor::Shape> || std::is_same_v<T, tactor::Dims> ||
           std::is_same_v<T, tactor::DType> || std::is_same_v<T, tactor::Tensor>
struct fmt::formatter<T> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(const T& value, format_context& context) const {
    return fmt::format_to(context.out(), "{}", tactor::to_string(value));
  }
};

namespace tactor {

[[noreturn]] void throw_formatted(Code code, fmt::string_view format, fmt::format_args args);

/// Throws an Error. The node's name is added by whoever runs it.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Code code,
                                                 fmt::format_string<const Args&...> format,
                                                 const Args&... args) {
  throw_formatted(code, format, fmt::make_format_args(args...));
}

/// Throws InvalidArgument unless `condition` holds.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!condition) [[unlikely]] {
    fail(Code::InvalidArgument, format, args...);
  }
}

}  // namespace tactor
