#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace tactor {

class BufferPool;

/// A counted reference to the memory behind one or more tensors.
class Buffer {
 public:
  static constexpr size_t kAlignment = 64;

  Buffer() = default;
  Buffer(const Buffer& other) noexcept : block_(other.block_) {
    if (block_ != nullptr) block_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Buffer(Buffer&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Buffer() {
    if (block_ != nullptr) release();
  }

  /// Uninitialised bytes. Large ones come from `pool`, if there is one, and go back to it.
  static Buffer allocate(size_t bytes, BufferPool* pool);
  /// `count` default values of a type that has a destructor.
  template <class T>
  static Buffer construct(size_t count) {
    Buffer buffer = allocate(count * sizeof(T), nullptr);
    std::uninitialized_default_construct_n(static_cast<T*>(buffer.data()), count);
    buffer.block_->size = count;
    buffer.block_->destroy = [](void* data, size_t size) {
      std::destroy_n(static_cast<T*>(data), size);
    };
    return buffer;
  }

  void* data() const;
  explicit operator bool() const { return block_ != nullptr; }
  bool is_unique() const {
    return block_ != nullptr && block_->references.load(std::memory_order_acquire) == 1;
  }

 private:
  /// Sits at the start of the allocation, before the data.
  struct Block {
    std::atomic<int64_t> references{1};
    /// The elements to destroy, or the bytes to give back to the pool.
    size_t size = 0;
    void (*destroy)(void* data, size_t count) = nullptr;
    std::shared_ptr<BufferPool> pool;
  };

  void release() noexcept;

  Block* block_ = nullptr;
};

}  // namespace tactor
