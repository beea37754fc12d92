#pragma once

#include <tactor/graph.hpp>
#include <tactor/graph_io.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The subcommands of `tactor`. They throw if they fail.
namespace tactor::cli {

struct FeedFile {
  std::string name;
  std::string path;
};

struct RunCommand {
  std::string model;
  std::vector<std::string> inits;
  std::vector<FeedFile> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  int64_t repeat = 1;
  std::optional<std::string> out;
  std::optional<std::string> restore;
  /// 0 means all the cores.
  int threads = 0;
  bool no_optimize = false;
  /// In seconds; 0 means none.
  double timeout = 0;
};

void run(const RunCommand& command);
void inspect(const std::string& model);

inline Graph load_model(const std::string& path) {
  const GraphDef def = read_graph_def(path);
  try {
    return Graph(def);
  } catch (const Error& error) {
    throw error.within(path);
  }
}

}  // namespace tactor::cli
