"""Convolution and pooling.

Without oneDNN, TensorFlow's CPU kernels refuse NCHW and the gradients of dilated or grouped
convolutions. Those answers come from equivalent graphs of the kernels that do run.
"""

import math
from dataclasses import dataclass

import numpy as np
import tensorflow.compat.v1 as tf

from dtypes import EXACT, SUMMED, dtypes_of, i32, is_narrow, ones, typed
from harness import Small, case, cases

IMAGE_INPUTS = ("input", "value", "out_backprop", "orig_input", "orig_output", "grad")
PER_AXIS = ("strides", "dilations", "ksize", "input_sizes", "orig_input_shape")
TO_NCHW, TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]


@dataclass
class Geometry:
    """How a window slides over a batch of images. Sizes are [height, width]."""

    batch: int
    size: list
    window: list
    strides: list
    dilations: list
    padding: str
    margins: list
    data_format: str

    def spread(self, batch, space, channels):
        nhwc = [batch, *space, channels]
        return nhwc if self.data_format == "NHWC" else [nhwc[axis] for axis in TO_NCHW]

    def input_shape(self, channels):
        return self.spread(self.batch, self.size, channels)

    def output_shape(self, channels):
        def positions(axis):
            reach = (self.window[axis] - 1) * self.dilations[axis]
            room = self.size[axis] + sum(self.margins[axis]) - reach * (self.padding != "SAME")
            return math.ceil(room / self.strides[axis])

        return self.spread(self.batch, [positions(0), positions(1)], channels)

    def attributes(self):
        attributes = {
            "strides": self.spread(1, self.strides, 1),
            "padding": self.padding,
            "data_format": self.data_format,
        }
        if self.padding == "EXPLICIT":
            pairs = self.spread([0, 0], self.margins, [0, 0])
            attributes["explicit_paddings"] = [width for pair in pairs for width in pair]
        return attributes


def geometry(c, paddings, dilates=False, overhangs=True):
    node = c.node
    window = [3, 3] if c.large else node.pick([1, 1], [2, 2], [3, 3], [5, 5], [1, 3], [3, 2])
    strides = node.pick([1, 1], [1, 1], [2, 2], [1, 2], [3, 2])
    dilations = node.pick([1, 1], [1, 1], [1, 1], [2, 2], [1, 3]) if dilates else [1, 1]
    padding = node.pick(*paddings)
    margins = [[node.int(0, k - 1) * (padding == "EXPLICIT") for _ in range(2)] for k in window]
    reach = [(k - 1) * gap + 1 for k, gap in zip(window, dilations, strict=True)]
    shortfall = 2 if overhangs and padding == "SAME" else 0
    size = [max(1, least + c.int(-shortfall, 5)) for least in reach]
    batch, size = (5, [37, 31]) if c.large else (c.int(1, 2), size)
    data_format = node.pick("NHWC", "NHWC", "NCHW")
    return Geometry(batch, size, window, strides, dilations, padding, margins, data_format)


def convolution(op):
    def draw(c, dtype):
        layout = geometry(c, ("SAME", "VALID", "EXPLICIT"), dilates=True)
        groups = 1 if c.large else c.node.pick(1, 1, 1, 1, 2)
        depths = [(1, 1), (1, 16), (3, 5), (3, 20), (16, 16), (20, 3), (64, 2)]
        depth, count = (20, 24) if c.large else c.pick(*depths[: 3 if is_narrow(dtype) else None])
        shapes = {
            "input": layout.input_shape(depth * groups),
            "filter": [*layout.window, depth, count * groups],
            "out_backprop": layout.output_shape(count * groups),
        }
        computed = {"Conv2D": "out_backprop", "Conv2DBackpropInput": "input"}.get(op, "filter")
        sizes = {} if op == "Conv2D" else {f"{computed}_sizes": Small(shapes[computed])}
        return {
            **{name: c.addends(dtype, shape) for name, shape in shapes.items() if name != computed},
            **sizes,
            **layout.attributes(),
            "dilations": layout.spread(1, layout.dilations, 1),
            "groups": groups,
        }

    return draw


def pooling(op):
    def draw(c, dtype):
        paddings = ("SAME", "VALID", *(["EXPLICIT"] if op == "MaxPool" else []))
        # TensorFlow's AvgPoolGrad is wrong where a window overhangs both sides of the image.
        layout = geometry(c, paddings, overhangs=op != "AvgPoolGrad")
        channels = 20 if c.large else c.pick(1, 3, 16, 20, 64)
        shape = layout.input_shape(channels)
        # Few distinct values, so that many windows hold their maximum twice.
        x = typed(c.array(tf.int8, shape, 0, 3), dtype) if c.coin() else c.addends(dtype, shape)
        arguments = layout.attributes() | {"ksize": layout.spread(1, layout.window, 1)}
        if op.endswith("V2"):
            arguments |= {name: Small(arguments[name]) for name in ("ksize", "strides")}
        if "Grad" not in op:
            return arguments | {"value" if op == "AvgPool" else "input": x}
        arguments["grad"] = c.addends(dtype, layout.output_shape(channels))
        if op == "AvgPoolGrad":
            return arguments | {"orig_input_shape": Small(shape)}
        return arguments | {"orig_input": x}

    return draw


def plain_convolution(op, groups, dilations, **arguments):
    """A dilated filter is a larger one with holes, and groups are convolutions side by side."""
    steps = [*dilations[1:3], 1, 1]
    whole = {"begin": [0] * 4, "end": [0] * 4, "strides": steps, "begin_mask": 15, "end_mask": 15}
    sizes = (
        arguments["filter_sizes"] if "filter_sizes" in arguments else tf.shape(arguments["filter"])
    )
    sizes = (sizes - 1) * steps + 1
    if "filter" in arguments:
        arguments["filter"] = tf.raw_ops.StridedSliceGrad(
            shape=sizes, dy=arguments["filter"], **whole
        )
    else:
        arguments["filter_sizes"] = sizes

    def share(name, value, group):
        if name.endswith("_sizes"):
            return value // [1, 1, 1, groups]
        return tf.split(value, groups, axis=3)[group] if tf.is_tensor(value) else value

    parts = [
        getattr(tf.raw_ops, op)(
            **{name: share(name, each, group) for name, each in arguments.items()}
        )
        for group in range(groups)
    ]
    result = tf.concat(parts, axis=3)
    return result if "filter" in arguments else tf.raw_ops.StridedSlice(input=result, **whole)


def builder(op):
    def build(groups=None, **arguments):
        if op.startswith("MaxPoolGrad"):
            settings = {name: each for name, each in arguments.items() if name not in IMAGE_INPUTS}
            forward = getattr(tf.raw_ops, op.replace("Grad", ""))
            arguments["orig_output"] = forward(input=arguments["orig_input"], **settings)
        return getattr(tf.raw_ops, op)(**arguments)

    build.__name__ = op
    return build


def reference(op):
    def to_nhwc(name, value):
        if name in IMAGE_INPUTS:
            return tf.transpose(value, TO_NHWC)
        if name in PER_AXIS:
            return tf.gather(value, TO_NHWC) if tf.is_tensor(value) else [value[i] for i in TO_NHWC]
        if name == "explicit_paddings":
            return np.reshape(value, [4, 2])[TO_NHWC].ravel().tolist()
        return "NHWC" if name == "data_format" else value

    def build(**arguments):
        if arguments["data_format"] == "NCHW":
            result = build(**{name: to_nhwc(name, each) for name, each in arguments.items()})
            return result if op == "Conv2DBackpropFilter" else tf.transpose(result, TO_NCHW)
        if arguments.get("groups", 1) > 1 or max(arguments.get("dilations", [1])) > 1:
            return plain_convolution(op, **arguments)
        return builder(op)(**arguments)

    return build


CONVOLUTIONS = ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter")
POOLS = ("MaxPool", "MaxPoolV2", "MaxPoolGrad", "MaxPoolGradV2", "AvgPool", "AvgPoolGrad")


@cases(CONVOLUTIONS + POOLS)
def op(c, name):
    draw, extra = (convolution(name), 30) if name in CONVOLUTIONS else (pooling(name), 12)
    # The gradient of a maximum needs the forward result, so both ops must take the type.
    forward = name.replace("MaxPoolGrad", "MaxPool")
    c.sweep(
        builder(name),
        draw,
        EXACT if name in ("MaxPool", "MaxPoolV2") else SUMMED,
        dtypes=[dtype for dtype in dtypes_of(name) if dtype in dtypes_of(forward)],
        extra=extra,
        large=not name.endswith("V2"),
        reference=reference(name),
    )


@case
def edges(c):
    unit = {"strides": [1, 1, 1, 1], "padding": "SAME"}
    nothing, weights = ones(0, 4, 4, 3), ones(3, 3, 3, 2)
    c.check("Conv2D", {"input": nothing, "filter": weights, **unit}, "no_images")
    backward = {"out_backprop": ones(0, 4, 4, 2), **unit}
    sample = {"input": nothing, "filter_sizes": i32(weights.shape), **backward}
    c.check("Conv2DBackpropFilter", sample, "no_images")
    sample = {"input_sizes": i32(nothing.shape), "filter": weights, **backward}
    c.check("Conv2DBackpropInput", sample, "no_images")
    sample |= {"input_sizes": i32([4, 4]), "out_backprop": ones(2, 4, 4, 2)}
    c.check("Conv2DBackpropInput", sample, "spatial_sizes_only")
    c.check("MaxPool", {"input": nothing, "ksize": [1, 2, 2, 1], **unit}, "no_images")
    c.check("AvgPool", {"value": nothing, "ksize": [1, 2, 2, 1], **unit}, "no_images")
    across = {"ksize": [1, 1, 1, 3], "strides": [1, 1, 1, 3], "padding": "VALID"}
    c.check("MaxPool", {"input": c.array(tf.float32, [2, 3, 2, 6]), **across}, "over_channels")


@case
def failures(c):
    unit = {"strides": [1, 1, 1, 1], "padding": "VALID"}
    image, weights = ones(1, 4, 4, 3), ones(3, 3, 3, 2)
    c.rejects(
        "Conv2D",
        {"input": image, "filter": weights, **unit},
        channels={"filter": ones(3, 3, 2, 2)},
        rank={"input": ones(4, 4, 3)},
        small_image={"input": ones(1, 1, 1, 3)},
    )
    backward = {"out_backprop": ones(1, 2, 2, 2), **unit}
    wrong = {"out_backprop": ones(1, 3, 3, 2)}
    sample = {"input_sizes": i32(image.shape), "filter": weights, **backward}
    c.rejects("Conv2DBackpropInput", sample, gradient_shape=wrong)
    sample = {"input": image, "filter_sizes": i32(weights.shape), **backward}
    c.rejects("Conv2DBackpropFilter", sample, gradient_shape=wrong)
    window = {"ksize": [1, 2, 2, 1], **unit}
    c.rejects("MaxPool", {"input": image, **window}, rank={"input": ones(4, 4)})
    c.rejects("AvgPool", {"value": image, **window}, rank={"value": ones(4, 4)})
