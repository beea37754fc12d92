#include <tactor/graph_def.hpp>
#include <tactor/tensor.hpp>

#include <fmt/format.h>

#include <ostream>

#include "core/check.hpp"

namespace tactor {
namespace {

template <class T>
std::string format_element(const T& value) {
  if constexpr (kHalves.contains(dtype_of<T>)) {
    return fmt::format("{:.5g}", static_cast<float>(value));
  } else if constexpr (ComplexElement<T>) {
    return fmt::format("{}{:+}j", value.real(), value.imag());
  } else if constexpr (std::is_same_v<T, std::string>) {
    return fmt::format("{:?}", value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return fmt::format("{}", value);
  } else if constexpr (std::is_same_v<T, OpaqueAttr>) {
    return "<opaque>";
  } else if constexpr (std::is_same_v<T, FunctionRef>) {
    return fmt::format("function '{}'", value.name);
  } else {
    return to_string(value);
  }
}

template <class T>
std::string format_element(const std::vector<T>& values) {
  std::string text;
  for (size_t i = 0; i < values.size(); ++i) {
    if (i > 0) text += ", ";
    text += format_element<T>(values[i]);
  }
  return "[" + text + "]";
}

/// How many axes start anew at the flat index `index`.
size_t axes_starting_at(const Shape& shape, int64_t index) {
  size_t count = 0;
  for (int axis = shape.rank() - 1; axis >= 0 && index % shape[axis] == 0; --axis) {
    index /= shape[axis];
    ++count;
  }
  return count;
}

}  // namespace

std::string format_values(const Tensor& tensor, int64_t limit) {
  if (!kValues.contains(tensor.dtype())) return "<none>";
  if (tensor.size() == 0) return "[]";
  const auto rank = static_cast<size_t>(tensor.rank());
  std::string text(rank, '[');
  for (int64_t index = 0; index < tensor.size(); ++index) {
    if (index >= limit && rank > 0) {
      text += index > 0 ? " ..." : "...";
      break;
    }
    if (index > 0) {
      const size_t axes = axes_starting_at(tensor.shape(), index);
      text.append(axes, ']').append(" ").append(axes, '[');
    }
    text += visit_type<kValues, std::string>(
        tensor.dtype(), [&]<class T>() { return format_element(tensor.values<T>()[index]); });
  }
  return text.append(rank, ']');
}

std::string to_string(const Tensor& tensor) {
  constexpr int64_t kShown = 12;
  return fmt::format("{} {} {}", tensor.dtype(), tensor.shape(), format_values(tensor, kShown));
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

std::string to_string(const AttrValue& value) {
  return std::visit([](const auto& held) { return format_element(held); }, value);
}

}  // namespace tactor
