#include "wire/attr_proto.hpp"

#include <algorithm>

#include "core/check.hpp"
#include "wire/message.hpp"

namespace tactor::wire {
namespace {

using List = proto::AttrValue::List;

bool is_decodable(const proto::Tensor& tensor) { return is_value_type(tensor.dtype()); }

bool is_decodable(const List& list) {
  const auto sizes = {list.s_size(),    list.i_size(),     list.f_size(),      list.b_size(),
                      list.type_size(), list.shape_size(), list.tensor_size(), list.func_size()};
  return std::ranges::count_if(sizes, [](int size) { return size > 0; }) <= 1 &&
         std::ranges::all_of(list.type(), is_dtype) &&
         std::ranges::all_of(list.tensor(), [](const auto& each) { return is_decodable(each); });
}

using wire::decode;
using wire::encode;

FunctionRef decode(proto::AttrValue::Call message) {
  std::string name = message.name();
  message.clear_name();
  return {std::move(name), to_binary(message)};
}

proto::AttrValue::Call encode(const FunctionRef& function) {
  auto message = from_rest<proto::AttrValue::Call>(function.rest);
  message.set_name(function.name);
  return message;
}

template <class T, class Field>
std::vector<T> decode_each(const Field& field) {
  std::vector<T> values;
  values.reserve(field.size());
  for (const auto& element : field) {
    if constexpr (std::is_base_of_v<Message, typename Field::value_type>) {
      values.push_back(decode(element));
    } else {
      values.push_back(static_cast<T>(element));
    }
  }
  return values;
}

AttrValue decode_list(const List& list) {
  if (!list.s().empty()) return decode_each<std::string>(list.s());
  if (!list.f().empty()) return decode_each<float>(list.f());
  if (!list.b().empty()) return decode_each<bool>(list.b());
  if (!list.type().empty()) return decode_each<DType>(list.type());
  if (!list.shape().empty()) return decode_each<Shape>(list.shape());
  if (!list.tensor().empty()) return decode_each<Tensor>(list.tensor());
  if (!list.func().empty()) return decode_each<FunctionRef>(list.func());
  return decode_each<int64_t>(list.i());
}

void add(List& list, int64_t value) { list.add_i(value); }
void add(List& list, float value) { list.add_f(value); }
void add(List& list, bool value) { list.add_b(value); }
void add(List& list, const std::string& value) { list.add_s(value); }
void add(List& list, DType value) { list.add_type(encode(value)); }
void add(List& list, const Shape& value) { *list.add_shape() = encode(value); }
void add(List& list, const Tensor& value) { *list.add_tensor() = encode(value); }
void add(List& list, const FunctionRef& value) { *list.add_func() = encode(value); }

void set(proto::AttrValue& to, int64_t value) { to.set_i(value); }
void set(proto::AttrValue& to, float value) { to.set_f(value); }
void set(proto::AttrValue& to, bool value) { to.set_b(value); }
void set(proto::AttrValue& to, const std::string& value) { to.set_s(value); }
void set(proto::AttrValue& to, DType value) { to.set_type(encode(value)); }
void set(proto::AttrValue& to, const Shape& value) { *to.mutable_shape() = encode(value); }
void set(proto::AttrValue& to, const Tensor& value) { *to.mutable_tensor() = encode(value); }
void set(proto::AttrValue& to, const FunctionRef& value) { *to.mutable_func() = encode(value); }
void set(proto::AttrValue& to, const OpaqueAttr& value) {
  require(parse_binary(value.bytes, to), "its bytes are not an AttrValue message");
}
template <class T>
void set(proto::AttrValue& to, const std::vector<T>& values) {
  List& list = *to.mutable_list();
  for (const auto& value : values) add(list, value);
}

}  // namespace

AttrValue decode_attr(const proto::AttrValue& message) {
  if (message.has_i()) return message.i();
  if (message.has_f()) return message.f();
  if (message.has_b()) return message.b();
  if (message.has_s()) return message.s();
  if (message.has_type() && is_dtype(message.type())) return static_cast<DType>(message.type());
  if (message.has_shape()) return decode(message.shape());
  if (message.has_tensor() && is_decodable(message.tensor())) return decode(message.tensor());
  if (message.has_func()) return decode(message.func());
  if (message.has_list() && is_decodable(message.list())) return decode_list(message.list());
  return OpaqueAttr{to_binary(message)};
}

proto::AttrValue encode_attr(const AttrValue& value) {
  proto::AttrValue message;
  std::visit([&](const auto& held) { set(message, held); }, value);
  return message;
}

double implied_bytes(const proto::AttrValue& message) {
  double total = implied_bytes(message.tensor());
  for (const proto::Tensor& tensor : message.list().tensor()) total += implied_bytes(tensor);
  return total;
}

}  // namespace tactor::wire
