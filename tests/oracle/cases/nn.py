"""Biases, softmax, losses and batch normalisation."""

import numpy as np
import tensorflow.compat.v1 as tf

from dtypes import CLOSE, SUMMED, Tolerance, dtypes_of, f32, i32, is_narrow, ones, typed
from harness import case, cases

CHANNELS = (1, 3, 16, 20, 64)
# Normalising chains two sums, a root and a difference.
NORMALISED = Tolerance(3, cancels=True)


def with_channels(c):
    """A data format, a shape, and its number of channels."""
    data_format = c.node.pick("NHWC", "NCHW")
    shape = c.shape(2 if data_format == "NHWC" else 3)
    return data_format, shape, shape[-1 if data_format == "NHWC" else 1]


def bias_add(c, dtype):
    data_format, shape, channels = with_channels(c)
    value, bias = c.array(dtype, shape), c.array(dtype, [channels])
    return {"value": value, "bias": bias, "data_format": data_format}


def bias_add_grad(c, dtype):
    data_format, shape, _ = with_channels(c)
    return {"out_backprop": c.addends(dtype, shape), "data_format": data_format}


def l2_loss(c, dtype):
    return {"t": c.addends(dtype, c.small_shape() if is_narrow(dtype) else c.shape())}


def batch_and_classes(c, dtype):
    if c.large:
        return c.dims(2)
    # TensorFlow adds up 16-bit exponentials in 16 bits, so those rows are short.
    return [c.int(0, 9), c.int(1, 5) if is_narrow(dtype) else c.pick(1, 2, 10, 17, 100)]


def logits(c, dtype, shape):
    return c.array(dtype, shape, *((-1, 1) if is_narrow(dtype) else (-6, 6)))


def softmax(c, dtype):
    batch, classes = batch_and_classes(c, dtype)
    leading = [batch] if c.large else c.pick([], [batch], [2, batch], [batch, 1, 3])
    return {"logits": logits(c, dtype, [*leading, classes])}


def cross_entropy(c, dtype):
    batch, classes = batch_and_classes(c, dtype)
    # Labels broadcast, so one row may serve the whole batch.
    labels = c.rng.dirichlet(np.ones(classes), c.pick(batch, batch, 1))
    return {"features": logits(c, dtype, [batch, classes]), "labels": typed(labels, dtype)}


def sparse_cross_entropy(c, dtype):
    batch, classes = batch_and_classes(c, dtype)
    labels = c.indices([batch], classes, c.node.index_type())
    return {"features": logits(c, dtype, [batch, classes]), "labels": labels}


# op: (draw, tolerance)
OPS = {
    "BiasAdd": (bias_add, CLOSE),
    "BiasAddGrad": (bias_add_grad, SUMMED),
    "L2Loss": (l2_loss, CLOSE),
    "Softmax": (softmax, CLOSE),
    "LogSoftmax": (softmax, SUMMED),
    "SoftmaxCrossEntropyWithLogits": (cross_entropy, SUMMED),
    "SparseSoftmaxCrossEntropyWithLogits": (sparse_cross_entropy, SUMMED),
}
DRAWS = {op: draw for op, (draw, _) in OPS.items()}


@cases(OPS)
def op(c, name):
    c.sweep(name, *OPS[name], extra=10, large=True)


def images(c, volumes):
    """A data format, the shape of a batch in it, and a maker of per-channel floats."""
    data_format = c.node.pick(
        "NHWC", "NCHW", *(("NDHWC", "NCDHW") if volumes and not c.large else ())
    )
    channels = 20 if c.large else c.pick(*CHANNELS)
    space = [37, 47] if c.large else [c.int(2, 3) for _ in data_format[2:]]
    shape = [3, *space, channels] if data_format[-1] == "C" else [3, channels, *space]
    return data_format, shape, lambda low, high: c.array(tf.float32, [channels], low, high)


def batch_norm(op):
    def draw(c, dtype):
        data_format, shape, per_channel = images(c, volumes=op.endswith("V3"))
        training, factor = c.node.coin(0.7), c.node.pick(1.0, 1.0, 0.1)
        unused = training and factor == 1.0
        return {
            "x": c.addends(dtype, shape),
            "scale": per_channel(0.5, 2),
            "offset": per_channel(-1, 1),
            "mean": ones(0) if unused else per_channel(-1, 1),
            "variance": ones(0) if unused else per_channel(0.5, 2),
            "epsilon": c.node.pick(1e-4, 1e-3, 0.1),
            "exponential_avg_factor": factor,
            "data_format": data_format,
            "is_training": training,
        }

    return draw


def batch_norm_grad(op):
    def draw(c, dtype):
        data_format, shape, _ = images(c, volumes=op.endswith("V3"))
        x = c.addends(dtype, shape)
        by_channel = np.moveaxis(x.astype(float), data_format.index("C"), 0)
        by_channel = by_channel.reshape(len(by_channel), -1)
        return {
            "y_backprop": c.addends(dtype, shape),
            "x": x,
            "scale": c.array(tf.float32, [len(by_channel)], 0.5, 2),
            "reserve_space_1": f32(by_channel.mean(axis=1)),
            "reserve_space_2": f32(by_channel.var(axis=1)),
            **({"reserve_space_3": ones(0)} if op.endswith("V3") else {}),
            "epsilon": c.node.pick(1e-4, 1e-3, 0.1),
            "data_format": data_format,
            # TensorFlow has the inference gradient only with channels last.
            "is_training": c.node.coin(0.6) or data_format[1] == "C",
        }

    return draw


def defined_outputs(op):
    """Builds the op, and leaves out the scratch outputs that hold nothing on a CPU."""

    def build(**arguments):
        saves_statistics = "Grad" not in op and arguments["is_training"]
        return list(getattr(tf.raw_ops, op)(**arguments)[: 5 if saves_statistics else 3])

    build.__name__ = op
    return build


@cases([f"FusedBatchNorm{grad}{version}" for grad in ("", "Grad") for version in ("", "V2", "V3")])
def norm(c, op):
    draw = (batch_norm_grad if "Grad" in op else batch_norm)(op)
    large = op.endswith("V3")
    c.sweep(defined_outputs(op), draw, NORMALISED, dtypes=dtypes_of(op), extra=8, large=large)


@case
def extreme_logits(c):
    rows = [[1000, 1001, 999], [-1000, -1001, -999], [0, 200, -200], [0, -np.inf, 1]]
    broken = [[0, np.inf, 1], [0, np.nan, 1], [-np.inf] * 3]
    for dtype in (tf.float32, tf.float64):
        for op in ("Softmax", "LogSoftmax"):
            c.check(op, {"logits": typed(rows + broken, dtype)}, dtype.name, CLOSE)
        features = typed(rows[:3], dtype)
        dense = {"features": features, "labels": typed(np.eye(3), dtype)}
        c.check("SoftmaxCrossEntropyWithLogits", dense, dtype.name, CLOSE)
        sparse = {"features": features, "labels": i32([0, 1, 2])}
        c.check("SparseSoftmaxCrossEntropyWithLogits", sparse, dtype.name, CLOSE)


@case
def failures(c):
    matrix = ones(2, 3)
    c.rejects(
        "BiasAdd",
        {"value": matrix, "bias": ones(3)},
        length={"bias": ones(2)},
        rank={"value": ones(3)},
    )
    c.rejects("Softmax", {"logits": matrix}, CLOSE, scalar={"logits": ones()})
    c.rejects(
        "SoftmaxCrossEntropyWithLogits",
        {"features": matrix, "labels": f32([[1, 0, 0], [0, 0, 1]])},
        SUMMED,
        shapes={"labels": ones(2, 2)},
    )
    c.rejects(
        "SparseSoftmaxCrossEntropyWithLogits",
        {"features": matrix, "labels": i32([0, 2])},
        SUMMED,
        label_high={"labels": i32([0, 3])},
        label_negative={"labels": i32([-1, 0])},
        batch={"labels": i32([0])},
    )
    statistics = dict.fromkeys(("scale", "offset", "mean", "variance"), ones(3))
    c.rejects(
        "FusedBatchNorm",
        {"x": c.addends(tf.float32, [2, 2, 2, 3]), **statistics},
        NORMALISED,
        scale={"scale": ones(2)},
        rank={"x": matrix},
    )
