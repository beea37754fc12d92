#include "measure.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <string>
#include <system_error>

namespace tactor::bench {
namespace {

double status_megabytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size())) * 1024 / 1e6;
  }
  throw std::runtime_error(fmt::format("/proc/self/status has no {}", field));
}

}  // namespace

double median_seconds(const std::function<void()>& action) {
  constexpr double kShortestRound = 0.02;
  const auto time = [&](int calls) {
    Stopwatch watch;
    for (int call = 0; call < calls; ++call) action();
    return watch.lap();
  };
  action();
  int calls = 1;
  while (time(calls) < kShortestRound) calls *= 2;
  std::array<double, 5> rounds{};
  for (double& round : rounds) round = time(calls) / calls;
  std::ranges::sort(rounds);
  return rounds[rounds.size() / 2];
}

double resident_megabytes() { return status_megabytes("VmRSS:"); }
double peak_megabytes() { return status_megabytes("VmHWM:"); }

void in_own_process(std::string_view title, const std::function<void()>& action) {
  // The child would print what is buffered a second time.
  std::fflush(stdout);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    try {
      action();
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      std::exit(EXIT_FAILURE);
    }
    std::exit(EXIT_SUCCESS);
  }
  int status = 0;
  if (waitpid(child, &status, 0) < 0)
    throw std::system_error(errno, std::generic_category(), "waitpid");
  if (status == 0) return;
  throw std::runtime_error(
      fmt::format("{}: {}", title, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "failed"));
}

}  // namespace tactor::bench
