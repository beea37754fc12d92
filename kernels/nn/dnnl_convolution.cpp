#include <dnnl.hpp>

#include <memory>

#include "kernels/dnnl_thread.hpp"
#include "kernels/nn/convolution.hpp"
#include "kernels/op.hpp"
#include "kernels/reduce/reduction.hpp"

namespace tactor {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

constexpr double kNanosecondsPerMultiply = 0.015;

memory::desc describe(const memory::dims& sizes, Tag tag) {
  return {sizes, memory::data_type::f32, tag};
}

memory::desc filter_desc(const Convolution& conv, bool is_any_layout) {
  memory::dims sizes{conv.out_channels / conv.groups, conv.in_channels / conv.groups,
                     conv.rows.window, conv.columns.window};
  if (conv.groups > 1) sizes.insert(sizes.begin(), conv.groups);
  return describe(sizes, is_any_layout ? Tag::any : (conv.groups > 1 ? Tag::hwigo : Tag::hwio));
}

/// oneDNN's convolution over a fixed number of images, in the tensors' own layout. Only the filter
/// is rearranged. Several threads may run it at once.
struct Primitive {
  Primitive(const Convolution& conv, int64_t batch, const dnnl::engine& engine) {
    const Tag layout = conv.channels_first ? Tag::nchw : Tag::nhwc;
    images = describe({batch, conv.in_channels, conv.rows.input, conv.columns.input}, layout);
    result = describe({batch, conv.out_channels, conv.rows.output, conv.columns.output}, layout);
    const memory::desc any_filter = filter_desc(conv, true);
    const memory::dims strides{conv.rows.stride, conv.columns.stride};
    const memory::dims gaps{conv.rows.dilation - 1, conv.columns.dilation - 1};
    const memory::dims before{conv.rows.before, conv.columns.before};
    const memory::dims after{conv.rows.after, conv.columns.after};
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    dnnl::primitive_attr attr;
    attr.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const dnnl::convolution_forward::primitive_desc forward(
        {dnnl::prop_kind::forward_inference, kDirect, images, any_filter, result, strides, gaps,
         before, after},
        attr, engine);
    dnnl::primitive_desc chosen = forward;
    if (conv.computes == Convolution::Images) {
      chosen = dnnl::convolution_backward_data::primitive_desc(
          {kDirect, images, any_filter, result, strides, gaps, before, after}, attr, engine,
          forward);
    } else if (conv.computes == Convolution::Filter) {
      chosen = dnnl::convolution_backward_weights::primitive_desc(
          {kDirect, images, any_filter, result, strides, gaps, before, after}, attr, engine,
          forward);
    }
    filter = chosen.query_md(conv.computes == Convolution::Filter ? dnnl::query::diff_weights_md
                                                                  : dnnl::query::weights_md);
    scratch = chosen.scratchpad_desc();
    primitive = dnnl::primitive(chosen);
    const memory::desc plain = filter_desc(conv, false);
    const bool writes_filter = conv.computes == Convolution::Filter;
    reorder = dnnl::reorder(dnnl::reorder::primitive_desc(engine, writes_filter ? filter : plain,
                                                          engine, writes_filter ? plain : filter));
  }

  memory::desc images;
  memory::desc filter;
  memory::desc result;
  memory::desc scratch;
  dnnl::primitive primitive;
  /// Between the filter's own layout and the primitive's, in the direction that the op needs.
  dnnl::reorder reorder;
};

Tensor bytes_for(const KernelCall& call, const memory::desc& desc) {
  return call.scratch(DType::UInt8, {static_cast<int64_t>(desc.get_size())});
}

/// Cuts the batch into slices for the threads to share.
class DnnlConvolution {
 public:
  DnnlConvolution(const Convolution& conv, int threads)
      : conv_(conv), plain_filter_(filter_desc(conv, false)) {
    constexpr double kShortestSlice = 5e3;
    constexpr double kLongestSlice = 1e7;
    const double cost = kNanosecondsPerMultiply * conv_.work() * static_cast<double>(conv_.batch);
    const double wanted =
        std::max({1.0, std::min<double>(threads, cost / kShortestSlice), cost / kLongestSlice});
    slice_ = ceil_div(conv_.batch, std::min(static_cast<int64_t>(wanted), conv_.batch));
    slices_ = ceil_div(conv_.batch, slice_);
    const SingleThreadedDnnl single;
    full_.emplace(conv_, slice_, engine_);
    if (conv_.batch % slice_ != 0) rest_.emplace(conv_, conv_.batch % slice_, engine_);
  }

  void operator()(KernelCall& call) const {
    const bool sums_slices = conv_.computes == Convolution::Filter && slices_ > 1;
    Tensor partials =
        sums_slices ? call.scratch(DType::Float, {slices_, conv_.filter_size()}) : Tensor();
    auto* output = sums_slices ? partials.mutable_values<float>().data() : call.out<float>();
    const double cost = kNanosecondsPerMultiply * conv_.work() * static_cast<double>(slice_);
    call.parallel_for(slices_, cost, [&](int64_t first, int64_t last) {
      for (int64_t slice = first; slice < last; ++slice) run_slice(call, slice, output);
    });
    if (sums_slices)
      Reduction(Fold::Sum, DType::Float, partials.shape().dims(), 1).run(call, output, call.out());
  }

 private:
  void run_slice(const KernelCall& call, int64_t slice, float* output) const {
    const SingleThreadedDnnl single;
    const Primitive& part = rest_ && slice + 1 == slices_ ? *rest_ : *full_;
    const auto wrap = [&](Convolution::Role role, const memory::desc& desc, int64_t offset) {
      float* data = role == conv_.computes ? output : const_cast<float*>(call.in<float>(role));
      return memory(desc, engine_, data + offset);
    };
    const bool writes_filter = conv_.computes == Convolution::Filter;
    const memory images =
        wrap(Convolution::Images, part.images, slice * slice_ * conv_.image_size());
    const memory result =
        wrap(Convolution::Result, part.result, slice * slice_ * conv_.result_size());
    memory plain =
        wrap(Convolution::Filter, plain_filter_, writes_filter ? slice * conv_.filter_size() : 0);
    Tensor packed_bytes = bytes_for(call, part.filter);
    Tensor scratch_bytes = bytes_for(call, part.scratch);
    memory packed(part.filter, engine_, packed_bytes.mutable_data());
    const memory scratch(part.scratch, engine_, scratch_bytes.mutable_data());

    const dnnl::stream stream(engine_);
    if (!writes_filter) part.reorder.execute(stream, plain, packed);
    part.primitive.execute(
        stream, {{conv_.computes == Convolution::Images ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, images},
                 {writes_filter ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, packed},
                 {conv_.computes == Convolution::Result ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, result},
                 {DNNL_ARG_SCRATCHPAD, scratch}});
    if (writes_filter) part.reorder.execute(stream, packed, plain);
  }

  Convolution conv_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  memory::desc plain_filter_;
  int64_t slice_ = 0;
  int64_t slices_ = 0;
  std::optional<Primitive> full_;
  std::optional<Primitive> rest_;
};

}  // namespace

Kernel dnnl_convolution(const Convolution& convolution, int threads) {
  try {
    return DnnlConvolution(convolution, threads);
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_unimplemented || error.status == dnnl_invalid_arguments)
      return nullptr;
    throw;
  }
}

}  // namespace tactor
