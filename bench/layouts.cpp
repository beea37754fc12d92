// Prints the speed of oneDNN's float32 convolutions on one thread, with channels last and blocked.
#include <fmt/core.h>
#include <omp.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <dnnl.hpp>

namespace {

using dnnl::memory;
using Tag = memory::format_tag;

struct Layer {
  int64_t in_channels;
  int64_t out_channels;
  int64_t side;
  int64_t window;
};

/// The best of many runs, counting the products with padding too.
double gigaflops(const Layer& layer, Tag layout) {
  constexpr int kRuns = 100;
  constexpr auto kFloat = memory::data_type::f32;
  const auto [in, out, side, window] = layer;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const memory::dims padding{window / 2, window / 2};
  const dnnl::convolution_forward::primitive_desc chosen(
      {dnnl::prop_kind::forward_inference,
       dnnl::algorithm::convolution_direct,
       {{1, in, side, side}, kFloat, layout},
       {{out, in, window, window}, kFloat, Tag::any},
       {{1, out, side, side}, kFloat, layout},
       {1, 1},
       padding,
       padding},
      engine);
  const std::unordered_map<int, memory> operands{
      {DNNL_ARG_SRC, memory(chosen.src_desc(), engine)},
      {DNNL_ARG_WEIGHTS, memory(chosen.weights_desc(), engine)},
      {DNNL_ARG_DST, memory(chosen.dst_desc(), engine)}};
  for (const auto& [role, operand] : operands)
    std::memset(operand.get_data_handle(), 0, operand.get_desc().get_size());
  const dnnl::convolution_forward convolution(chosen);
  const dnnl::stream stream(engine);
  auto best = std::chrono::nanoseconds::max();
  for (int run = 0; run < kRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    convolution.execute(stream, operands);
    best = std::min(best, std::chrono::steady_clock::now() - start);
  }
  return static_cast<double>(2 * in * out * side * side * window * window) /
         static_cast<double>(best.count());
}

}  // namespace

int main() {
  omp_set_num_threads(1);
  const Tag blocked =
      dnnl::get_effective_cpu_isa() == dnnl::cpu_isa::avx2 ? Tag::nChw8c : Tag::nChw16c;
  fmt::print(
      "| channels | image | window | channels last, GFLOP/s | blocked, GFLOP/s "
      "|\n|---|---|---|---|---|\n");
  for (const Layer& layer : std::array<Layer, 4>{
           {{64, 64, 56, 3}, {128, 128, 28, 3}, {512, 512, 7, 3}, {256, 64, 56, 1}}}) {
    fmt::print("| {} to {} | {}² | {}² | {:.0f} | {:.0f} |\n", layer.in_channels,
               layer.out_channels, layer.side, layer.window, gigaflops(layer, Tag::nhwc),
               gigaflops(layer, blocked));
  }
}
