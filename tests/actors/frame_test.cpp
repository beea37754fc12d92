#include "actors/frame.hpp"

#include <fmt/core.h>

#include "tests/support.hpp"

namespace tactor::test {
namespace {

using Kind = LoopPort::Kind;

enum Port : uint8_t { kVariable, kInvariant, kNext, kExit };

/// A frame with one port of each kind. It writes down what the frame does, as in
/// "open 1; next 5@1; invariant dead@1; ".
struct Watched : Frame::Sink {
  void open(Tag& iteration) override {
    iterations.push_back(&iteration);
    events += fmt::format("open {}; ", iteration.iteration);
  }
  void pass(int port, Signal signal, Tensor value, Tag& tag) override {
    constexpr std::array kNames{"variable", "invariant", "next", "exit"};
    events += fmt::format("{} {}@{}; ", kNames[port],
                          signal == Signal::Live ? format_values(value, 1) : "dead",
                          &tag == &parent ? "parent" : std::to_string(tag.iteration));
  }
  void started(Tag& /*iteration*/) override {}

  /// These return the events that follow. No value means a dead token.
  std::string give(Port port, const Tag& tag, std::optional<int> value = {}) {
    frame.accept(port, tag, value ? Signal::Live : Signal::Dead,
                 value ? Tensor::scalar(*value) : Tensor(), *this);
    return std::exchange(events, {});
  }
  std::string drain(int iteration) {
    frame.drained(*iterations[iteration], *this);
    return std::exchange(events, {});
  }
  void enter() {
    give(kVariable, parent, 1);
    give(kInvariant, parent, 9);
  }

  PlanLoop loop{"loop", 2, {{Kind::Variable}, {Kind::Invariant}, {Kind::Next}, {Kind::Exit}}};
  Tag parent;
  Frame frame{loop, parent};
  std::vector<Tag*> iterations;
  std::string events;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(frames, Watched)

BOOST_AUTO_TEST_CASE(every_iteration_gets_one_token_from_each_port) {
  BOOST_TEST(give(kInvariant, parent, 9) == "open 0; next dead@0; invariant 9@0; ");
  BOOST_TEST(give(kVariable, parent, 1) == "variable 1@0; ");
  BOOST_TEST(give(kNext, *iterations[0], 2) ==
             "open 1; variable dead@1; invariant 9@1; next 2@1; ");
}

BOOST_AUTO_TEST_CASE(a_late_invariant_reaches_all_open_iterations) {
  give(kVariable, parent, 1);
  give(kNext, *iterations[0], 2);
  BOOST_TEST(give(kInvariant, parent, 9) == "invariant 9@0; invariant 9@1; ");
}

BOOST_AUTO_TEST_CASE(a_full_window_moves_only_when_its_oldest_iteration_ends) {
  enter();
  give(kNext, *iterations[0], 2);
  BOOST_TEST(give(kNext, *iterations[1], 3) == "");
  BOOST_TEST(drain(1) == "");
  BOOST_TEST(drain(0) == "open 2; variable dead@2; invariant 9@2; next 3@2; ");
}

BOOST_AUTO_TEST_CASE(only_the_live_result_leaves) {
  enter();
  BOOST_TEST(give(kExit, *iterations[0]) == "");
  give(kNext, *iterations[0], 2);
  BOOST_TEST(give(kExit, *iterations[1], 2) == "exit 2@parent; ");
  BOOST_TEST(give(kNext, *iterations[1]) == "");
  BOOST_TEST(drain(0) == "");
  BOOST_TEST(!frame.is_done());
  BOOST_TEST(drain(1) == "");
  BOOST_TEST(frame.is_done());
}

BOOST_AUTO_TEST_CASE(a_dead_loop_gives_dead_results_once_all_have_entered) {
  BOOST_TEST(give(kVariable, parent) == "open 0; next dead@0; variable dead@0; ");
  give(kNext, *iterations[0]);
  give(kExit, *iterations[0]);
  BOOST_TEST(drain(0) == "");
  BOOST_TEST(!frame.is_done());
  BOOST_TEST(give(kInvariant, parent) == "exit dead@parent; ");
  BOOST_TEST(frame.is_done());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tactor::test
