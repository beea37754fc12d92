#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "runtime/plan/step_graph.hpp"

namespace tactor {

/// A condition under which a node or an edge is live: that all of some atoms hold. Within a loop it
/// is relative to the iteration. Equal conditions mostly get the same number.
using Gate = int;
inline constexpr Gate kAlways = 0;

struct Atom {
  enum class Kind : uint8_t {
    /// That `edge` is live, where nothing more is known.
    Opaque,
    /// That the predicate `edge` is live, which is `gates[0]`, and false. The next atom is for
    /// true.
    IsFalse,
    IsTrue,
    /// That one of `gates` holds.
    Any,
  };

  Kind kind = Kind::Opaque;
  Edge edge;
  std::vector<Gate> gates;
  /// The first node that needs it.
  int node = 0;
};

/// Works out when each node of a graph is live, without running it.
class Liveness {
 public:
  struct LoopFacts {
    /// Whether it is a plain while loop: wholly live or wholly dead, by `entry`; and going on when
    /// `again` holds, and only otherwise giving results.
    bool is_regular = true;
    Gate entry = kAlways;
    Gate again = kAlways;
  };

  /// For a region, `dead_feeds` says which feeds may be dead, and all loops are known to be
  /// regular.
  explicit Liveness(const StepGraph& graph, const std::vector<bool>* dead_feeds = nullptr);

  Gate gate(int node) const { return nodes_[node].own; }
  Gate gate(const Edge& edge) const {
    const NodeGates& gates = nodes_[edge.node];
    return edge.output == 1 && gates.second >= 0
               ? gates.second
               : (edge.output == Edge::kWhole ? gates.whole : gates.first);
  }
  const LoopFacts& loop(int frame) const { return loops_[frame]; }

  const std::vector<Atom>& atoms() const { return atoms_; }
  const std::vector<int>& atoms_of(Gate gate) const { return *sets_[gate]; }
  bool implies(Gate a, Gate b) const;
  /// Whether the two never hold together.
  bool exclude(Gate a, Gate b) const;

 private:
  struct NodeGates {
    Gate own = kAlways;
    /// What consumers see: of the node as a whole, of its outputs, and of a Switch's true output.
    Gate whole = kAlways;
    Gate first = kAlways;
    Gate second = -1;
  };

  void analyse(int frame);
  void analyse_node(int index);
  void open_loop(int frame);
  void close_loop(int frame);
  bool has_loop_form(int frame) const;

  Gate intern(std::vector<int> atoms);
  Gate add_atom(Atom atom);
  Gate all(std::span<const Gate> gates);
  Gate any(std::vector<Gate> gates);
  bool simplify_pair(Gate& a, Gate b);
  Gate sources_gate(const StepNode& node);

  const StepGraph* graph_;
  const std::vector<bool>* dead_feeds_;
  int current_ = 0;
  std::vector<NodeGates> nodes_;
  std::vector<LoopFacts> loops_;
  std::vector<Atom> atoms_;
  std::map<std::vector<int>, Gate> gates_;
  std::vector<const std::vector<int>*> sets_;
  /// The IsFalse atom of each predicate in each frame. A constant may serve several frames.
  std::map<std::pair<int, Edge>, int> predicates_;
};

}  // namespace tactor
