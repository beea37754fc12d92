#include <tactor/dtype.hpp>

#include <array>

#include "core/check.hpp"

namespace tactor {
namespace {

struct TypeName {
  DType dtype;
  std::string_view name;
};

constexpr std::array<TypeName, 18> kTypeNames{{
    {DType::Half, "float16"},
    {DType::BFloat16, "bfloat16"},
    {DType::Float, "float32"},
    {DType::Double, "float64"},
    {DType::Int8, "int8"},
    {DType::Int16, "int16"},
    {DType::Int32, "int32"},
    {DType::Int64, "int64"},
    {DType::UInt8, "uint8"},
    {DType::UInt16, "uint16"},
    {DType::UInt32, "uint32"},
    {DType::UInt64, "uint64"},
    {DType::Complex64, "complex64"},
    {DType::Complex128, "complex128"},
    {DType::Bool, "bool"},
    {DType::String, "string"},
    {DType::Resource, "resource"},
    {DType::Variant, "variant"},
}};

}  // namespace

std::string to_string(DType dtype) {
  for (const auto& entry : kTypeNames) {
    if (entry.dtype == dtype) return std::string(entry.name);
  }
  if (dtype == DType::Invalid) return "unknown";
  return fmt::format("type {}", static_cast<int>(dtype));
}

std::optional<DType> parse_dtype(std::string_view name) {
  for (const auto& entry : kTypeNames) {
    if (entry.name == name) return entry.dtype;
  }
  return std::nullopt;
}

std::string to_string(TypeSet types) {
  std::string text;
  for (const auto& entry : kTypeNames) {
    if (!types.contains(entry.dtype)) continue;
    if (!text.empty()) text += ", ";
    text += entry.name;
  }
  return text;
}

void throw_unsupported_type(DType dtype) {
  fail(Code::Unimplemented, "{} is not supported here", dtype);
}

}  // namespace tactor
