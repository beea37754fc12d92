#include "kernels/containers/tensor_array.hpp"

#include <algorithm>

#include "core/check.hpp"
#include "kernels/containers/variants.hpp"

namespace tactor {

std::unique_lock<std::mutex> TensorArray::open() {
  std::unique_lock lock(mutex_);
  require(!is_closed_, "the TensorArray is closed");
  return lock;
}

int64_t TensorArray::size() {
  const std::unique_lock lock = open();
  return values_.size();
}

void TensorArray::write(const KernelCall& call, int64_t index, const Tensor& element) {
  require_element_type(element.dtype(), dtype());
  Tensor total = element.owned();
  // Another write may fill the place while this one adds.
  while (Tensor earlier = store_or_take(index, total))
    total = sum_of(call, std::move(earlier), total);
}

Tensor TensorArray::store_or_take(int64_t index, const Tensor& element) {
  const std::unique_lock lock = open();
  if (options_.grows && index >= values_.size()) values_.resize(index + 1);
  require(index >= 0 && index < values_.size(),
          "index {} is out of range for a TensorArray of size {}", index, values_.size());
  const Shape& shape = element.shape();
  require(options_.element_shape.is_compatible(shape),
          "an element of shape {} does not fit a TensorArray of {}", shape, options_.element_shape);
  if (options_.has_one_shape) options_.element_shape = shape;
  const auto [place, is_new] = slots_.try_emplace(index, Slot{shape});
  if (!is_new) {
    const Slot& slot = place->second;
    require(!slot.was_read, "element {} cannot be written after it was read", index);
    require(options_.is_gradient, "element {} cannot be written twice", index);
    require(slot.shape == shape, "element {} is {}, but its gradient is {}", index, slot.shape,
            shape);
    if (values_[index]) return values_.take(index);
  }
  values_.set(index, element);
  return {};
}

Tensor TensorArray::read(int64_t index) {
  std::unique_lock lock = open();
  if (options_.is_gradient && index >= values_.size()) values_.resize(index + 1);
  require(index >= 0 && index < values_.size(),
          "index {} is out of range for a TensorArray of size {}", index, values_.size());
  Slot& slot = slots_.try_emplace(index, Slot{options_.element_shape}).first->second;
  require(!slot.was_read || !options_.clears_after_read,
          "element {} was cleared by an earlier read: set clear_after_read to false", index);
  slot.was_read = true;
  if (values_[index]) return options_.clears_after_read ? values_.take(index) : values_[index];
  const Shape shape = slot.shape;
  lock.unlock();
  return zero_element(dtype(), shape);
}

Shape TensorArray::narrow_element_shape(const Shape& shape) {
  const std::unique_lock lock = open();
  options_.element_shape = merged_element_shape(options_.element_shape, shape);
  return options_.element_shape;
}

void TensorArray::begin_split(int64_t count) {
  const std::unique_lock lock = open();
  require(count == values_.size() || (options_.grows && count > values_.size()),
          "lengths has {} entries, but the TensorArray has size {}", count, values_.size());
  if (!options_.is_gradient) split_size_ = count;
}

int64_t TensorArray::concat_size() {
  const std::unique_lock lock = open();
  return options_.is_gradient ? split_size_.value_or(values_.size()) : values_.size();
}

Tensor TensorArray::gradient(const std::string& source, const Shape& prefix) {
  const std::unique_lock lock = open();
  options_.grows = false;
  const auto known = std::ranges::find(sources_, source);
  if (known != sources_.end()) return gradients_[known - sources_.begin()];
  auto array = std::make_shared<TensorArray>(
      Options{.dtype = dtype(),
              .element_shape = concatenate(prefix, options_.element_shape),
              .has_one_shape = options_.has_one_shape,
              .is_gradient = true},
      values_.size());
  array->split_size_ = split_size_;
  array->slots_.reserve(slots_.size());
  for (const auto& [index, slot] : slots_) {
    array->slots_.emplace(index, Slot{concatenate(prefix, slot.shape)});
  }
  gradients_.push_back(Tensor::holding(DType::Resource, std::move(array)));
  sources_.push_back(source);
  return gradients_[gradients_.size() - 1];
}

Sequence TensorArray::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  slots_.clear();
  return std::move(values_);
}

}  // namespace tactor
