#pragma once

#include <boost/intrusive/list.hpp>

namespace tactor {

/// Lets an object wait for a credit.
using CreditHook = boost::intrusive::list_base_hook<boost::intrusive::tag<struct WaitsForCredit>>;

/// Bounds how many of something are admitted at once. The rest wait, first come, first served.
/// Its user provides the locking.
template <class Waiter>
class Credits {
 public:
  explicit Credits(int count) : available_(count) {}

  /// Returns whether `waiter` got a credit. If not, it waits for one.
  bool take_or_wait(Waiter& waiter) {
    if (available_ <= 0) {
      waiting_.push_back(waiter);
      return false;
    }
    --available_;
    return true;
  }

  /// Returns the waiter that gets the credit, if any.
  Waiter* give_back() {
    if (available_ < 0 || waiting_.empty()) {
      ++available_;
      return nullptr;
    }
    Waiter& next = waiting_.front();
    waiting_.pop_front();
    return &next;
  }

  /// Admits `waiter` at once, on debt, so that it can end. Returns whether it was waiting.
  bool admit_out_of_turn(Waiter& waiter) {
    if (!static_cast<CreditHook&>(waiter).is_linked()) return false;
    waiting_.erase(waiting_.iterator_to(waiter));
    --available_;
    return true;
  }

 private:
  int available_;
  boost::intrusive::list<Waiter, boost::intrusive::base_hook<CreditHook>> waiting_;
};

}  // namespace tactor
