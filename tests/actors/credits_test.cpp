#include "actors/credits.hpp"

#include <array>
#include <deque>

#include "tests/support.hpp"

namespace tactor::test {
namespace {

struct Waiter : CreditHook {};

}  // namespace

BOOST_AUTO_TEST_SUITE(credits)

BOOST_AUTO_TEST_CASE(a_debt_is_paid_before_the_next_waiter_gets_its_turn) {
  std::array<Waiter, 3> waiters;
  Credits<Waiter> credits(1);
  BOOST_TEST(credits.take_or_wait(waiters[0]));
  BOOST_TEST(!credits.take_or_wait(waiters[1]));
  BOOST_TEST(!credits.take_or_wait(waiters[2]));
  BOOST_TEST(!credits.admit_out_of_turn(waiters[0]));
  BOOST_TEST(credits.admit_out_of_turn(waiters[2]));
  BOOST_TEST(!credits.admit_out_of_turn(waiters[2]));
  BOOST_TEST(credits.give_back() == nullptr);
  BOOST_TEST(credits.give_back() == &waiters[1]);
  BOOST_TEST(credits.give_back() == nullptr);
  BOOST_TEST(credits.take_or_wait(waiters[0]));
}

BOOST_AUTO_TEST_CASE(waiters_are_admitted_in_order_whenever_there_is_room) {
  constexpr int kLimit = 3;
  std::mt19937 random(7);
  std::vector<Waiter> waiters(2000);
  Credits<Waiter> credits(kLimit);
  std::deque<Waiter*> line;
  int inside = 0;
  for (auto next = waiters.begin(); next != waiters.end() || inside > 0;) {
    const auto choice = random() % 9;
    if (choice < 4 && next != waiters.end()) {
      BOOST_REQUIRE(credits.take_or_wait(*next) == (inside < kLimit));
      if (inside < kLimit) {
        ++inside;
      } else {
        line.push_back(&*next);
      }
      ++next;
    } else if (choice == 4 && !line.empty()) {
      const auto chosen = line.begin() + static_cast<int>(random() % line.size());
      BOOST_REQUIRE(credits.admit_out_of_turn(**chosen));
      line.erase(chosen);
      ++inside;
    } else if (inside > 0) {
      const bool passes_on = inside <= kLimit && !line.empty();
      BOOST_REQUIRE(credits.give_back() == (passes_on ? line.front() : nullptr));
      if (passes_on) {
        line.pop_front();
      } else {
        --inside;
      }
    }
  }
  BOOST_TEST(line.empty());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
