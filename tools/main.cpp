#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <charconv>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "commands.hpp"
#include "terminal.hpp"

namespace tactor::cli {
namespace {

constexpr int kExitUsage = 2;

// CLI11's own conversion reads 010 as eight, and its range check lets NaN through.
template <class T>
CLI::Option* add_positive(CLI::App& app, const std::string& name, T& value,
                          const std::string& help) {
  const auto parse = [name, &value](const std::string& text) {
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, value);
    if (parsed.ec == std::errc() && parsed.ptr == end && value > 0) return;
    throw CLI::ValidationError(name, fmt::format("'{}' is not a positive {}number", text,
                                                 std::is_integral_v<T> ? "whole " : ""));
  };
  return app.add_option_function<std::string>(name, parse, help);
}

FeedFile parse_feed(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == text.size()) {
    throw CLI::ValidationError("--feed", fmt::format("'{}' is not NAME=FILE.npy", text));
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

void add_model(CLI::App& app, std::string& model) {
  app.add_option("MODEL", model, "A GraphDef: binary, or text if named *.pbtxt")
      ->required()
      ->type_name("");
}

CLI::App* add_run(CLI::App& parent, RunCommand& command) {
  CLI::App& app = *parent.add_subcommand("run", "Run a step of a model");
  // Each use takes one value, so that MODEL may follow.
  const auto repeatable = [](CLI::Option* option, const std::string& type) {
    option->type_name(type)->allow_extra_args(false);
  };
  const auto add_feeds = [&command](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) command.feeds.push_back(parse_feed(text));
  };
  add_model(app, command.model);
  repeatable(app.add_option("--init", command.inits, "Run this op once, first"), "OP");
  repeatable(app.add_option_function<std::vector<std::string>>("--feed", add_feeds,
                                                               "Give a tensor this value"),
             "NAME=FILE.npy");
  repeatable(app.add_option("--fetch", command.fetches, "Print this tensor"), "NAME");
  repeatable(app.add_option("--target", command.targets, "Run this op for its effects"), "OP");
  add_positive(app, "--repeat", command.repeat, "Run the step N times")->type_name("N");
  app.add_option_function<std::string>(
         "--out", [&command](const std::string& path) { command.out = path; },
         "Write the fetches as DIR/0.npy, DIR/1.npy, ...")
      ->type_name("DIR");
  app.add_option_function<std::string>(
         "--restore", [&command](const std::string& path) { command.restore = path; },
         "Restore the variables, after the --init ops")
      ->type_name("CHECKPOINT");
  add_positive(app, "--threads", command.threads, "Keep at most N cores busy")->type_name("N");
  app.add_flag("--no-optimize", command.no_optimize, "Run every op as an actor of its own");
  add_positive(app, "--timeout", command.timeout, "Fail if a step takes longer")
      ->type_name("SECONDS");
  return &app;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Runs TensorFlow graphs as actors.", "tactor");
  app.set_version_flag("--version", "tactor " TACTOR_VERSION);
  app.require_subcommand(0, 1);
  RunCommand command;
  const CLI::App* run_app = add_run(app, command);
  std::string model;
  add_model(*app.add_subcommand("inspect", "Describe a model, and what in it cannot run"), model);
  try {
    app.parse(argc, argv);
    // Checked here, so that a mistyped subcommand is named in the error.
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A subcommand, run or inspect,");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    print_error(fmt::format("{}\nRun with --help for the options.", error.what()));
    return kExitUsage;
  }
  if (run_app->parsed()) {
    run(command);
  } else {
    inspect(model);
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace tactor::cli

int main(int argc, char** argv) {
  using namespace tactor;
  // A limit on file sizes then gives an error, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = cli::dispatch(argc, argv);
    if (!std::cout.flush()) throw Error(Code::Unavailable, "cannot write to standard output");
    return status;
  } catch (...) {
    const Error error = Error::current();
    cli::print_error(error.within(to_string(error.code())).what());
    return EXIT_FAILURE;
  }
}
