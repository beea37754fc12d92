#include <tactor/npy.hpp>
#include <tactor/saver.hpp>
#include <tactor/session.hpp>

#include <fmt/core.h>

#include <filesystem>
#include <iostream>
#include <system_error>

#include "commands.hpp"
#include "terminal.hpp"
#include "watchdog.hpp"

namespace tactor::cli {
namespace {

Tensor read_feed(const FeedFile& feed, const Output& tensor) {
  Tensor value = read_npy(feed.path);
  // NumPy has no bfloat16 of its own.
  if (tensor.dtype() == DType::BFloat16 && value.dtype() == DType::Float) {
    return value.cast(DType::BFloat16);
  }
  // The output of an unsupported op has no known type.
  if (tensor.dtype() != DType::Invalid && value.dtype() != tensor.dtype()) {
    throw Error(Code::InvalidArgument,
                fmt::format("{} holds {}, but '{}' is {}", feed.path, to_string(value.dtype()),
                            feed.name, to_string(tensor.dtype())));
  }
  return value;
}

void make_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return;
  throw Error(Code::FailedPrecondition,
              fmt::format("cannot make the folder '{}': {}", path, error.message()));
}

void report(const RunCommand& command, const std::vector<Tensor>& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& value = results[i];
    if (command.out) {
      write_npy(std::filesystem::path(*command.out) / fmt::format("{}.npy", i), value);
    } else {
      // Strings among the values come escaped.
      std::cout << fmt::format("{}: {} {} {}\n", printable(command.fetches[i]),
                               to_string(value.dtype()), to_string(value.shape()),
                               format_values(value, value.size()));
    }
  }
}

}  // namespace

void run(const RunCommand& command) {
  const Graph graph = load_model(command.model);
  const bool has_step = !command.fetches.empty() || !command.targets.empty();
  if (!has_step && command.inits.empty() && !command.restore) {
    throw Error(Code::InvalidArgument,
                "nothing to run: give --fetch or --target; 'tactor inspect' lists the outputs");
  }

  // A mistyped name or path fails now, not after hours of steps.
  std::vector<Operation> inits;
  inits.reserve(command.inits.size());
  for (const std::string& name : command.inits) inits.push_back(OpRef(name).resolve(graph));
  StepSpec spec;
  for (const std::string& name : command.fetches) spec.fetches.emplace_back(graph.output(name));
  for (const std::string& name : command.targets) {
    spec.targets.emplace_back(OpRef(name).resolve(graph));
  }
  std::vector<Tensor> feeds;
  for (const FeedFile& feed : command.feeds) {
    const Output tensor = graph.output(feed.name);
    spec.feeds.emplace_back(tensor);
    feeds.push_back(read_feed(feed, tensor));
  }
  if (command.out) make_folder(*command.out);

  const Session session(graph, {.intra_op_parallelism_threads = command.threads,
                                .inter_op_parallelism_threads = command.threads,
                                .optimize = !command.no_optimize});
  Watchdog watchdog(command.timeout);
  for (const Operation& init : inits) session.run(init, watchdog.start());
  watchdog.stop();
  if (command.restore) Saver(graph).restore(session, *command.restore);
  if (!has_step) return;

  const RunOptions first = watchdog.start();
  const Step step = session.prepare(spec);
  std::vector<Tensor> results = step.run(feeds, first);
  for (int64_t done = 1; done < command.repeat; ++done) {
    results.clear();  // A fetched variable that is still held cannot be updated in place.
    results = step.run(feeds, watchdog.start());
  }
  watchdog.stop();
  report(command, results);
}

}  // namespace tactor::cli
