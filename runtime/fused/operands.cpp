#include "core/check.hpp"
#include "runtime/fused/instruction.hpp"

namespace tactor::fused {

using Storage = Value::Storage;

TensorSource::TensorSource(const Draft& draft, int value, bool steals)
    : address_(draft, value),
      info_(draft.values[value].info),
      is_window_(address_.root != value),
      steals_(steals) {
  const Value& root = draft.values[address_.root];
  held_ = root.storage == Storage::Held ? root.place : -1;
  if (root.storage != Storage::Constant) return;
  constant_ = is_window_
                  ? root.info.value.window(
                        address_.offset / static_cast<int64_t>(size_of(info_.dtype)), info_.shape)
                  : root.info.value;
}

Tensor TensorSource::get(Activation& run) const {
  if (constant_) return constant_;
  if (held_ < 0) return Tensor::view(info_.dtype, info_.shape, address_.in(run));
  Tensor whole = steals_ ? std::move(run.held[held_]) : Tensor(run.held[held_]);
  if (!is_window_) return whole;
  return whole.window(address_.offset / static_cast<int64_t>(size_of(info_.dtype)), info_.shape);
}

TensorSink::TensorSink(const Draft& draft, int value)
    : value_(value),
      held_(draft.values[value].place),
      dtype_(draft.values[value].info.dtype),
      shape_(draft.values[value].info.shape) {}

void TensorSink::put(Activation& run, Tensor tensor) const {
  if (shape_.size() != Shape::kUnknown && tensor &&
      (tensor.shape().dims() != shape_.dims() || tensor.dtype() != dtype_)) {
    fail(Code::Aborted, "a value that was {} {} became {} {} during the step", dtype_, shape_,
         tensor.dtype(), tensor.shape());
  }
  // A view may be of the arena, which is reused.
  Tensor& slot = run.held[held_] =
      tensor.is_view() ? tensor.clone(run.environment->buffers) : std::move(tensor);
  run.pointers[value_] = slot.data();
}

StaticCall::StaticCall(const Draft& draft, const Step& step)
    : kernel_(step.kernel), inputs_(step.reads.size()) {
  for (const auto* values : {&step.reads, &step.writes}) {
    for (const int value : *values) {
      const TensorInfo& info = draft.values[value].info;
      addresses_.emplace_back(draft, value);
      views_.push_back(Tensor::view(info.dtype, info.shape, this));
    }
  }
}

void StaticCall::run(Activation& run, const KernelEnvironment& environment) {
  for (size_t i = 0; i < views_.size(); ++i) {
    if (!views_[i].is_view()) views_[i] = Tensor::view(views_[i].dtype(), views_[i].shape(), this);
    views_[i].point_at(addresses_[i].in(run));
  }
  kernel_->run(std::span(views_).first(inputs_), std::span(views_).subspan(inputs_), environment);
  for (size_t i = inputs_; i < views_.size(); ++i) {
    // The kernel may have given a tensor of its own, or a view of an input.
    void* planned = addresses_[i].out(run);
    if (views_[i].data() != planned)
      copy_elements(views_[i].dtype(), views_[i].data(), planned, views_[i].size());
  }
}

}  // namespace tactor::fused
