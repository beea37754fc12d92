#include "actors/readiness.hpp"

#include <algorithm>
#include <map>

#include "core/plan.hpp"
#include "tests/support.hpp"

namespace tactor::test {
namespace {

constexpr int kControl = Route::kControl;
constexpr Readiness::Rule kPlain{.inputs = 2, .data_tokens = 2, .control_tokens = 1};
constexpr Readiness::Rule kMerge{.inputs = 2, .data_tokens = 2, .merges = true};

/// A live data token holds its slot plus its tag's iteration.
Readiness::Outcome send(Readiness& node, Tag& tag, int slot, Signal signal = Signal::Live) {
  const bool has_value = signal == Signal::Live && slot != kControl;
  return node.accept(&tag, slot, signal,
                     has_value ? Tensor::scalar<int64_t>(tag.iteration + slot) : Tensor());
}

struct Token {
  Tag* tag;
  int slot;
  Signal signal;
};

/// Three data tokens and two control tokens for each tag, in random order.
std::vector<Token> shuffled_tokens(std::mt19937& random, std::vector<Tag>& tags) {
  std::vector<Token> tokens;
  int64_t iteration = 0;
  for (Tag& tag : tags) {
    tag.iteration = iteration += 10;
    for (const int slot : {0, 1, 2, kControl, kControl}) {
      tokens.push_back({&tag, slot, random() % 4 == 0 ? Signal::Dead : Signal::Live});
    }
  }
  std::ranges::shuffle(tokens, random);
  return tokens;
}

void recycle(Readiness& node, std::unique_ptr<Firing> firing) {
  std::ranges::fill(firing->inputs, Tensor());
  node.recycle(std::move(firing));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(readiness)

BOOST_AUTO_TEST_CASE(a_node_fires_on_its_last_token) {
  Readiness node(kPlain);
  Tag tag;
  BOOST_TEST(!send(node, tag, 1).firing);
  BOOST_TEST(!send(node, tag, 0).firing);
  BOOST_TEST(node.waiting() == 1U);
  const auto firing = send(node, tag, kControl).firing;
  BOOST_REQUIRE(firing);
  BOOST_CHECK(firing->tag == &tag && firing->signal == Signal::Live && firing->tokens == 3);
  BOOST_TEST(firing->inputs.at(1).item<int64_t>() == 1);
  BOOST_TEST(node.waiting() == 0U);
}

BOOST_AUTO_TEST_CASE(failure_outranks_deadness_and_neither_outlasts_its_firing) {
  Readiness node(kPlain);
  Tag tag;
  for (const Signal worst : {Signal::Failed, Signal::Dead, Signal::Live}) {
    send(node, tag, kControl, worst);
    send(node, tag, 0, std::min(worst, Signal::Dead));
    auto firing = send(node, tag, 1).firing;
    BOOST_REQUIRE(firing);
    BOOST_CHECK(firing->signal == worst);
    recycle(node, std::move(firing));
  }
}

BOOST_AUTO_TEST_CASE(a_merge_fires_on_its_first_live_input) {
  Readiness node(kMerge);
  Tag tag;
  const auto firing = send(node, tag, 1).firing;
  BOOST_REQUIRE(firing);
  BOOST_CHECK(firing->signal == Signal::Live && !firing->inputs[0] && firing->inputs[1]);
  const Readiness::Outcome second = send(node, tag, 0);
  BOOST_CHECK(second.is_late && !second.firing && node.waiting() == 0);
}

BOOST_AUTO_TEST_CASE(a_merge_with_no_live_input_is_dead_or_failed) {
  Readiness node(kMerge);
  Tag tag;
  for (const Signal first : {Signal::Dead, Signal::Failed}) {
    BOOST_TEST(!send(node, tag, 0, first).firing);
    const auto firing = send(node, tag, 1, Signal::Dead).firing;
    BOOST_CHECK(firing && firing->signal == first);
  }
}

BOOST_AUTO_TEST_CASE(shuffled_tags_never_mix) {
  std::mt19937 random(5);
  Readiness node({.inputs = 3, .data_tokens = 3, .control_tokens = 2});
  for (const int count : {1, 2, 3, 500, 2}) {
    std::vector<Tag> tags(count);
    std::map<Tag*, std::pair<int, Signal>> seen;
    for (const Token& token : shuffled_tokens(random, tags)) {
      auto& [arrived, worst] = seen[token.tag];
      worst = std::max(worst, token.signal);
      auto firing = send(node, *token.tag, token.slot, token.signal).firing;
      BOOST_REQUIRE((firing != nullptr) == (++arrived == 5));
      if (!firing) continue;
      BOOST_CHECK(firing->tag == token.tag && firing->signal == worst);
      for (int slot = 0; worst == Signal::Live && slot < 3; ++slot) {
        BOOST_TEST(firing->inputs[slot].item<int64_t>() == token.tag->iteration + slot);
      }
      recycle(node, std::move(firing));
    }
    BOOST_TEST(node.waiting() == 0U);
  }
}

BOOST_AUTO_TEST_CASE(a_shuffled_merge_fires_once_a_tag_and_accounts_for_every_token) {
  struct Seen {
    int controls = 0;
    int first_live = -1;
    int firings = 0;
    int accounted = 0;
  };
  std::mt19937 random(6);
  Readiness node({.inputs = 3, .data_tokens = 3, .control_tokens = 2, .merges = true});
  std::vector<Tag> tags(1000);
  std::map<Tag*, Seen> all;
  for (const Token& token : shuffled_tokens(random, tags)) {
    Seen& seen = all[token.tag];
    if (token.slot == kControl) ++seen.controls;
    if (seen.first_live < 0 && token.signal == Signal::Live) seen.first_live = token.slot;
    auto [firing, is_late] = send(node, *token.tag, token.slot, token.signal);
    if (is_late) ++seen.accounted;
    if (!firing) continue;
    ++seen.firings;
    seen.accounted += firing->tokens;
    BOOST_TEST(seen.controls == 2);
    BOOST_CHECK(firing->signal == (seen.first_live < 0 ? Signal::Dead : Signal::Live));
    for (int slot = 0; slot < 3; ++slot) {
      BOOST_TEST(static_cast<bool>(firing->inputs[slot]) == (slot == seen.first_live));
    }
    recycle(node, std::move(firing));
  }
  for (const auto& [tag, seen] : all) BOOST_TEST((seen.firings == 1 && seen.accounted == 5));
  BOOST_TEST(node.waiting() == 0U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
