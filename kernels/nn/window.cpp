#include "kernels/nn/window.hpp"

#include "kernels/op.hpp"

namespace tactor {
namespace {

// Keeps every product of two of them within 64 bits.
constexpr int64_t kLargestStep = int64_t{1} << 30;

}  // namespace

ImageAxes::ImageAxes(const Node& node)
    : channels_first(node.attr<std::string>("data_format") == "NCHW"),
      height(channels_first ? 2 : 1),
      width(height + 1),
      channels(channels_first ? 1 : 3) {}

Shape ImageAxes::shape(int64_t batch, int64_t rows, int64_t columns, int64_t channel_count) const {
  if (channels_first) return {batch, channel_count, rows, columns};
  return {batch, rows, columns, channel_count};
}

Slide with_padding(Slide slide, const Node& node, int axis) {
  const auto& padding = node.attr<std::string>("padding");
  if (padding == "EXPLICIT") {
    const auto& amounts = node.attr<std::vector<int64_t>>("explicit_paddings");
    const auto is_valid = [](int64_t amount) { return amount >= 0 && amount <= kLargestStep; };
    const int channels = ImageAxes(node).channels;
    require(amounts.size() == 8 && std::ranges::all_of(amounts, is_valid) &&
                amounts[0] + amounts[1] + amounts[2 * channels] + amounts[(2 * channels) + 1] == 0,
            "explicit_paddings is {}, but must give two amounts for each axis, and pad only height "
            "and width",
            Dims(amounts.begin(), amounts.end()));
    slide.before = amounts[2 * axis];
    slide.after = amounts[(2 * axis) + 1];
  }
  if (slide.input == Shape::kUnknown || slide.window == Shape::kUnknown) {
    slide.output = Shape::kUnknown;
    return slide;
  }
  require(slide.window > 0, "the window is empty along axis {}", axis);
  const int64_t span = add_sizes(multiply_sizes(slide.window - 1, slide.dilation), 1);
  if (padding == "SAME") {
    slide.output = ceil_div(slide.input, slide.stride);
    const int64_t total =
        std::max<int64_t>(((slide.output - 1) * slide.stride) + span - slide.input, 0);
    slide.before = total / 2;
    slide.after = total - slide.before;
  } else {
    const int64_t padded = slide.input + slide.before + slide.after;
    slide.output = (padded - span + slide.stride) / slide.stride;
    require(slide.output >= 0, "a window that spans {} does not fit in {} along axis {}", span,
            padded, axis);
  }
  return slide;
}

Dims per_axis(Dims values, std::string_view name) {
  const auto is_valid = [](int64_t value) { return value > 0 && value <= kLargestStep; };
  require(values.size() == 4 && std::ranges::all_of(values, is_valid) && values[0] == 1,
          "{} is {}, but must be four positive numbers, the first of them 1", name, values);
  return values;
}

Dims per_axis(const Node& node, std::string_view attr) {
  const auto& values = node.attr<std::vector<int64_t>>(attr);
  return per_axis({values.begin(), values.end()}, attr);
}

Attrs attrs_for(const Node& node, std::string_view op) {
  const OpDef& other = *Operation(node).graph().ops().find(op);
  Attrs attrs = node.attrs;
  std::erase_if(attrs, [&](const auto& attr) { return other.find_attr(attr.first) == nullptr; });
  return attrs;
}

std::string to_string(Padding padding) { return padding == Padding::Same ? "SAME" : "VALID"; }

}  // namespace tactor
