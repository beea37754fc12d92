#include "wire/tensor_proto.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/check.hpp"
#include "wire/bytes.hpp"
#include "wire/message.hpp"

namespace tactor::wire {
namespace {

/// The field in which a message lists elements of type T.
template <class T>
const auto& listed(const proto::Tensor& message) {
  // clang-format off
  if constexpr (std::is_same_v<T, float>) return message.float_val();
  else if constexpr (std::is_same_v<T, double>) return message.double_val();
  else if constexpr (std::is_same_v<T, int64_t>) return message.int64_val();
  else if constexpr (std::is_same_v<T, uint32_t>) return message.uint32_val();
  else if constexpr (std::is_same_v<T, uint64_t>) return message.uint64_val();
  else if constexpr (std::is_same_v<T, bool>) return message.bool_val();
  else if constexpr (std::is_same_v<T, std::string>) return message.string_val();
  else if constexpr (std::is_same_v<T, Complex64>) return message.scomplex_val();
  else if constexpr (std::is_same_v<T, Complex128>) return message.dcomplex_val();
  else if constexpr (kHalves.contains(dtype_of<T>)) return message.half_val();
  else return message.int_val();
  // clang-format on
}

template <class T>
int64_t count_listed(const proto::Tensor& message) {
  const int count = listed<T>(message).size();
  require(!ComplexElement<T> || count % 2 == 0, "a complex value lacks its imaginary part");
  return ComplexElement<T> ? count / 2 : count;
}

template <class T>
T listed_element(const proto::Tensor& message, int index) {
  const auto& values = listed<T>(message);
  if constexpr (ComplexElement<T>) {
    return {values[2 * index], values[2 * index + 1]};
  } else if constexpr (kHalves.contains(dtype_of<T>)) {
    return std::bit_cast<T>(static_cast<uint16_t>(values[index]));
  } else {
    return static_cast<T>(values[index]);
  }
}

/// The last value repeats, and no values mean zeros. Like TensorFlow, this ignores any too many.
template <class T>
Tensor decode_listed(const proto::Tensor& message, Shape shape) {
  const int64_t count = std::min(count_listed<T>(message), shape.size());
  if (count == 0) return Tensor::zeros<T>(std::move(shape));
  Tensor tensor(dtype_of<T>, std::move(shape));
  const std::span<T> values = tensor.mutable_values<T>();
  for (int i = 0; i < count; ++i) values[i] = listed_element<T>(message, i);
  std::ranges::fill(values.subspan(count), values[count - 1]);
  return tensor;
}

Tensor decode_content(std::string_view content, DType dtype, Shape shape) {
  if (dtype == DType::String) {
    const std::vector<uint64_t> lengths = take_lengths(content, shape.size(), 0);
    return split_strings(content, lengths, std::move(shape));
  }
  const size_t needed = shape.size() * size_of(dtype);
  require(content.size() == needed, "{} {} takes {} bytes, but tensor_content has {}", dtype, shape,
          needed, content.size());
  Tensor tensor(dtype, std::move(shape));
  std::memcpy(tensor.mutable_data(), content.data(), needed);
  normalize_bools(tensor);
  return tensor;
}

Shape shape_of(const proto::Tensor& message) {
  Shape shape = decode(message.tensor_shape());
  require(shape.is_known(), "a tensor cannot have the unknown shape {}", shape);
  return shape;
}

}  // namespace

bool is_dtype(int number) { return std::in_range<std::underlying_type_t<DType>>(number); }

bool is_value_type(int number) {
  return is_dtype(number) && kValues.contains(static_cast<DType>(number));
}

Shape decode(const proto::Shape& message) {
  if (message.unknown_rank()) return Shape::unknown();
  Dims dims;
  for (const auto& dim : message.dim()) dims.push_back(dim.size());
  return dims;
}

Tensor decode(const proto::Tensor& message) {
  const auto dtype = static_cast<DType>(message.dtype());
  if (!message.tensor_content().empty()) {
    return decode_content(message.tensor_content(), dtype, shape_of(message));
  }
  return visit_type<kValues, Tensor>(
      dtype, [&]<class T>() { return decode_listed<T>(message, shape_of(message)); });
}

double implied_bytes(const proto::Tensor& message) {
  if (!is_value_type(message.dtype()) || !message.tensor_content().empty()) return 0;
  return visit_type<kValues, double>(static_cast<DType>(message.dtype()), [&]<class T>() {
    const int64_t count = std::max<int64_t>(0, shape_of(message).size() - count_listed<T>(message));
    const auto& strings = message.string_val();
    const size_t each = sizeof(T) + (strings.empty() ? 0 : strings.rbegin()->size());
    return static_cast<double>(count) * static_cast<double>(each);
  });
}

proto::Shape encode(const Shape& shape) {
  proto::Shape message;
  message.set_unknown_rank(!shape.has_rank());
  for (const int64_t size : shape.dims()) message.add_dim()->set_size(size);
  return message;
}

proto::Tensor encode(const Tensor& tensor) {
  require(kValues.contains(tensor.dtype()), "cannot write a tensor of type {}", tensor.dtype());
  proto::Tensor message;
  message.set_dtype(encode(tensor.dtype()));
  *message.mutable_tensor_shape() = encode(tensor.shape());
  if (tensor.dtype() == DType::String) {
    for (const std::string& value : tensor.values<std::string>()) message.add_string_val(value);
  } else {
    check_message_size(tensor.size_in_bytes());
    message.mutable_tensor_content()->assign(bytes_of(tensor));
  }
  return message;
}

std::vector<uint64_t> take_lengths(std::string_view& bytes, int64_t count, size_t gap) {
  constexpr size_t kLongestVarint = 10;
  const auto check = [](bool condition) {
    if (!condition) fail(Code::DataLoss, "the lengths of the strings do not match their bytes");
  };
  check(std::cmp_less_equal(count, bytes.size()));
  std::vector<uint64_t> lengths(count);
  uint64_t total = gap;
  for (uint64_t& length : lengths) {
    google::protobuf::io::CodedInputStream stream(
        reinterpret_cast<const uint8_t*>(bytes.data()),
        static_cast<int>(std::min(bytes.size(), kLongestVarint)));
    check(stream.ReadVarint64(&length) && length <= bytes.size() && total <= bytes.size());
    bytes.remove_prefix(stream.CurrentPosition());
    total += length;
  }
  check(total == bytes.size());
  return lengths;
}

Tensor split_strings(std::string_view bytes, const std::vector<uint64_t>& lengths, Shape shape) {
  Tensor tensor(DType::String, std::move(shape));
  const std::span<std::string> values = tensor.mutable_values<std::string>();
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = bytes.substr(0, lengths[i]);
    bytes.remove_prefix(lengths[i]);
  }
  return tensor;
}

}  // namespace tactor::wire
