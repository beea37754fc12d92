#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <string>
#include <utility>

namespace tactor {

/// A vector of sizes, strides or axes that allocates nothing at the usual ranks.
class Dims {
 public:
  using value_type = int64_t;

  Dims() = default;
  explicit Dims(int count, int64_t value = 0) { resize(count, value); }
  Dims(std::initializer_list<int64_t> values) : Dims(values.begin(), values.end()) {}
  template <std::input_iterator Iterator>
  Dims(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<int64_t>(*first));
  }
  Dims(const Dims& other) : size_(other.size_), inline_(other.inline_) {
    if (other.heap_) copy_heap(other);
  }
  Dims(Dims&& other) noexcept
      : size_(std::exchange(other.size_, 0)),
        capacity_(std::exchange(other.capacity_, kInline)),
        inline_(other.inline_),
        heap_(std::move(other.heap_)) {}
  Dims& operator=(const Dims& other) {
    if (this == &other) return *this;
    if (heap_ || other.heap_) return *this = Dims(other);
    size_ = other.size_;
    inline_ = other.inline_;
    return *this;
  }
  Dims& operator=(Dims&& other) noexcept {
    inline_ = other.inline_;
    heap_ = std::move(other.heap_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, kInline);
    return *this;
  }
  ~Dims() = default;

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* begin() { return heap_ ? heap_.get() : inline_.data(); }
  const int64_t* begin() const { return heap_ ? heap_.get() : inline_.data(); }
  int64_t* end() { return begin() + size_; }
  const int64_t* end() const { return begin() + size_; }
  int64_t& operator[](int64_t i) { return begin()[i]; }
  int64_t operator[](int64_t i) const { return begin()[i]; }
  int64_t& back() { return begin()[size_ - 1]; }
  int64_t back() const { return begin()[size_ - 1]; }

  void push_back(int64_t value) {
    if (size_ == capacity_) grow();
    begin()[size_++] = value;
  }
  void pop_back() { --size_; }
  void resize(int count, int64_t value = 0) {
    while (size_ < count) push_back(value);
    size_ = count;
  }
  void insert(int position, int64_t value) {
    push_back(value);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(int position) {
    std::rotate(begin() + position, begin() + position + 1, end());
    pop_back();
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  static constexpr int kInline = 5;

  void grow();
  void copy_heap(const Dims& other);

  int size_ = 0;
  int capacity_ = kInline;
  std::array<int64_t, kInline> inline_{};
  std::unique_ptr<int64_t[]> heap_;
};

/// "[2, -1, 3]".
std::string to_string(const Dims& dims);

}  // namespace tactor
