#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "kernels/containers/container.hpp"
#include "kernels/containers/sequence.hpp"

namespace tactor {

/// TensorFlow 1's array of tensors: state, of which each element is written once and then read.
/// Any thread may call it. No tensor is copied, cleared or added under its lock.
class TensorArray final : public Container {
 public:
  static constexpr std::string_view kKind = "a TensorArray";

  struct Options {
    DType dtype;
    Shape element_shape;
    bool grows = false;
    bool clears_after_read = true;
    /// The first write decides the shape of all elements.
    bool has_one_shape = false;
    /// Writes to one index add up, and a read past the end gives zeros.
    bool is_gradient = false;
  };

  TensorArray(Options options, int64_t size) : options_(std::move(options)), values_(size) {}

  std::string_view kind() const override { return kKind; }
  DType dtype() const { return options_.dtype; }
  int64_t size();

  void write(const KernelCall& call, int64_t index, const Tensor& element);
  /// An element that was never written reads as zeros.
  Tensor read(int64_t index);

  /// Adds to what is known of the elements' shape, and returns all that is.
  Shape narrow_element_shape(const Shape& shape);

  /// Throws unless a split into `count` parts fills the array.
  void begin_split(int64_t count);
  /// The elements that a concat joins: in a gradient, only those that a split made.
  int64_t concat_size();

  /// The handle of the array that gathers the gradients named `source`, made on first use, with
  /// `prefix` before the shape of each element. From then on this array cannot grow.
  Tensor gradient(const std::string& source, const Shape& prefix);

  /// Returns the elements, so that they are freed outside the lock.
  Sequence close();

 private:
  /// An index that has been used. A gradient starts with those of its array, without values.
  struct Slot {
    Shape shape;
    bool was_read = false;
  };

  /// Takes the lock. Throws if the array is closed.
  std::unique_lock<std::mutex> open();
  /// Stores `element`, unless a value is there to add it to: that is then taken out and returned.
  Tensor store_or_take(int64_t index, const Tensor& element);

  std::mutex mutex_;
  Options options_;
  Sequence values_;
  std::unordered_map<int64_t, Slot> slots_;
  std::optional<int64_t> split_size_;
  bool is_closed_ = false;
  /// A handle for each source.
  std::vector<std::string> sources_;
  Sequence gradients_;
};

}  // namespace tactor
