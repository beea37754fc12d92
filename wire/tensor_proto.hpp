#pragma once

#include <tactor/tensor.hpp>

#include <tactor_tensor.pb.h>

#include <cstdint>
#include <string_view>
#include <vector>

// Types, shapes and tensors, to and from their messages.
namespace tactor::wire {

namespace proto = ::tactor_wire;

/// Whether a DType can keep this number, and whether a Tensor can hold that type.
bool is_dtype(int number);
bool is_value_type(int number);

Shape decode(const proto::Shape& message);
Tensor decode(const proto::Tensor& message);

/// The memory that decoding takes for elements that the message only implies. A double, so that
/// sums cannot overflow.
double implied_bytes(const proto::Tensor& message);

inline proto::DataType encode(DType dtype) { return static_cast<proto::DataType>(dtype); }
proto::Shape encode(const Shape& shape);
proto::Tensor encode(const Tensor& tensor);

/// Takes `count` varints, the lengths of as many strings, off the front of `bytes`. They must add
/// up to all that follows, but for `gap` bytes.
std::vector<uint64_t> take_lengths(std::string_view& bytes, int64_t count, size_t gap);

/// `bytes` cut into strings of these lengths.
Tensor split_strings(std::string_view bytes, const std::vector<uint64_t>& lengths, Shape shape);

}  // namespace tactor::wire
