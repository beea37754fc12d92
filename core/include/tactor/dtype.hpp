#pragma once

#include <bit>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace tactor {

/// Element types, with TensorFlow's numbers. A graph file may hold numbers that are not listed.
enum class DType : uint8_t {
  Invalid = 0,
  Float = 1,
  Double = 2,
  Int32 = 3,
  UInt8 = 4,
  Int16 = 5,
  Int8 = 6,
  String = 7,
  Complex64 = 8,
  Int64 = 9,
  Bool = 10,
  BFloat16 = 14,
  UInt16 = 17,
  Complex128 = 18,
  Half = 19,
  Resource = 20,
  Variant = 21,
  UInt32 = 22,
  UInt64 = 23,
};

/// IEEE 754 binary16, for storage. Arithmetic goes through float.
struct Half {
  Half() = default;
  explicit Half(float value);
  explicit operator float() const;
  uint16_t bits;
};

/// The upper half of a float, for storage. Arithmetic goes through float.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }
  uint16_t bits;
};

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

// clang-format off
template <class T> inline constexpr DType dtype_of = DType::Invalid;
template <> inline constexpr DType dtype_of<float> = DType::Float;
template <> inline constexpr DType dtype_of<double> = DType::Double;
template <> inline constexpr DType dtype_of<Half> = DType::Half;
template <> inline constexpr DType dtype_of<BFloat16> = DType::BFloat16;
template <> inline constexpr DType dtype_of<int8_t> = DType::Int8;
template <> inline constexpr DType dtype_of<int16_t> = DType::Int16;
template <> inline constexpr DType dtype_of<int32_t> = DType::Int32;
template <> inline constexpr DType dtype_of<int64_t> = DType::Int64;
template <> inline constexpr DType dtype_of<uint8_t> = DType::UInt8;
template <> inline constexpr DType dtype_of<uint16_t> = DType::UInt16;
template <> inline constexpr DType dtype_of<uint32_t> = DType::UInt32;
template <> inline constexpr DType dtype_of<uint64_t> = DType::UInt64;
template <> inline constexpr DType dtype_of<Complex64> = DType::Complex64;
template <> inline constexpr DType dtype_of<Complex128> = DType::Complex128;
template <> inline constexpr DType dtype_of<bool> = DType::Bool;
template <> inline constexpr DType dtype_of<std::string> = DType::String;
// clang-format on

template <class T>
concept Element = (dtype_of<T> != DType::Invalid);

template <class T>
concept ComplexElement = std::is_same_v<T, Complex64> || std::is_same_v<T, Complex128>;

/// "float32", "int64", "string", and so on.
std::string to_string(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

/// A set of element types, usable as a template argument.
struct TypeSet {
  constexpr TypeSet() = default;
  constexpr TypeSet(std::initializer_list<DType> types) {
    for (const DType type : types) bits |= 1U << static_cast<unsigned>(type);
  }
  constexpr bool contains(DType type) const {
    const auto number = static_cast<unsigned>(type);
    return number < 32 && (bits >> number & 1U) != 0;
  }
  friend constexpr TypeSet operator|(TypeSet a, TypeSet b) {
    a.bits |= b.bits;
    return a;
  }
  friend constexpr TypeSet operator-(TypeSet a, TypeSet b) {
    a.bits &= ~b.bits;
    return a;
  }
  uint32_t bits = 0;
};

std::string to_string(TypeSet types);

/// Op signatures name these sets too, in lower case and without the k.
inline constexpr TypeSet kIndices{DType::Int32, DType::Int64};
inline constexpr TypeSet kSigned = kIndices | TypeSet{DType::Int8, DType::Int16};
inline constexpr TypeSet kUnsigned{DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64};
inline constexpr TypeSet kIntegers = kSigned | kUnsigned;
inline constexpr TypeSet kHalves{DType::Half, DType::BFloat16};
inline constexpr TypeSet kFloats = kHalves | TypeSet{DType::Float, DType::Double};
inline constexpr TypeSet kComplexes{DType::Complex64, DType::Complex128};
inline constexpr TypeSet kReals = kIntegers | kFloats;
inline constexpr TypeSet kInexact = kFloats | kComplexes;
inline constexpr TypeSet kNumbers = kReals | kComplexes;
inline constexpr TypeSet kValues = kNumbers | TypeSet{DType::Bool, DType::String};
/// Scalars that hold an Object: a handle to state, or a value such as a list of tensors.
inline constexpr TypeSet kObjects{DType::Resource, DType::Variant};
inline constexpr TypeSet kAny = kValues | kObjects;
/// The types whose elements are only their bytes.
inline constexpr TypeSet kPlain = kValues - TypeSet{DType::String};

[[noreturn]] void throw_unsupported_type(DType dtype);

namespace detail {
template <TypeSet Types, class Result, class T, class... Rest, class Visitor>
Result visit_among(DType dtype, Visitor& visitor) {
  if constexpr (Types.contains(dtype_of<T>)) {
    if (dtype == dtype_of<T>) return visitor.template operator()<T>();
  }
  if constexpr (sizeof...(Rest) > 0) {
    return visit_among<Types, Result, Rest...>(dtype, visitor);
  } else {
    throw_unsupported_type(dtype);
  }
}
}  // namespace detail

/// Calls `visitor.operator()<T>()` with the C++ type of `dtype`, which must be one of `Types`.
template <TypeSet Types, class Result = void, class Visitor>
Result visit_type(DType dtype, Visitor visitor) {
  return detail::visit_among<Types, Result, float, int32_t, int64_t, double, bool, Half, BFloat16,
                             int8_t, int16_t, uint8_t, uint16_t, uint32_t, uint64_t, Complex64,
                             Complex128, std::string>(dtype, visitor);
}

/// Bytes that one element takes in a tensor's buffer.
inline size_t size_of(DType dtype) {
  return visit_type<kValues, size_t>(dtype, []<class T>() { return sizeof(T); });
}

}  // namespace tactor
