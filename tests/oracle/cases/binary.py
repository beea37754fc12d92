"""Elementwise ops of several arguments."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf

from dtypes import CLOSE, EXACT, SUMMED, dtypes_of, f32, i32, is_inexact, ones, typed
from harness import case, cases
from sampling import special_values


def anything(c, dtype, shape):
    return c.array(dtype, shape)


def divisors(c, dtype, shape):
    return c.nonzero(dtype, shape)


def with_ties(c, dtype, shape):
    values = c.array(tf.int8, shape, 0 if dtype.is_unsigned else -2, 2)
    return c.array(dtype, shape) if dtype in (tf.string, tf.bool) else typed(values, dtype)


def with_zeros(c, dtype, shape):
    return np.where(c.rng.random(shape) < 0.3, typed(0, dtype), c.nonzero(dtype, shape))


def whole(c, dtype, shape):
    """Their quotient is never rounded up to an integer, however few bits the type has."""
    return c.array(dtype, shape) if dtype.is_integer else typed(c.array(tf.int8, shape), dtype)


def whole_divisors(c, dtype, shape):
    return typed(c.nonzero(dtype if dtype.is_integer else tf.int8, shape), dtype)


def positive(c, dtype, shape):
    return c.array(dtype, shape, 0.1, 4)


def bases(c, dtype, shape):
    return c.array(dtype, shape, -9, 9) if dtype.is_integer else positive(c, dtype, shape)


def exponents(c, dtype, shape):
    return c.array(dtype, shape, *((0, 12) if dtype.is_integer else (-3, 3)))


def shifts(c, dtype, shape):
    return c.array(dtype, shape, 0, 8 * dtype.size - 1)


COMPARISONS = ("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual")
DIVISIONS = ("Div", "RealDiv", "FloorDiv", "TruncateDiv", "Mod", "FloorMod", "TruncateMod")

# op: (values of x, values of y, tolerance)
OPS = {
    **dict.fromkeys(("Add", "AddV2", "Sub", "Mul"), (anything, anything, CLOSE)),
    **dict.fromkeys(("SquaredDifference", "Atan2"), (anything, anything, CLOSE)),
    **dict.fromkeys(("Maximum", "Minimum"), (anything, anything, EXACT)),
    **dict.fromkeys(("BitwiseAnd", "BitwiseOr", "BitwiseXor"), (anything, anything, EXACT)),
    **dict.fromkeys(("LeftShift", "RightShift"), (anything, shifts, EXACT)),
    **dict.fromkeys(("Div", "RealDiv"), (anything, divisors, CLOSE)),
    **dict.fromkeys(("Mod", "FloorMod", "TruncateMod"), (anything, divisors, CLOSE)),
    **dict.fromkeys(("FloorDiv", "TruncateDiv"), (whole, whole_divisors, EXACT)),
    **dict.fromkeys(("DivNoNan", "MulNoNan"), (anything, with_zeros, CLOSE)),
    **dict.fromkeys(("Xlogy", "Xlog1py", "Xdivy"), (with_zeros, positive, CLOSE)),
    **dict.fromkeys(COMPARISONS, (with_ties, with_ties, EXACT)),
    "Pow": (bases, exponents, CLOSE),
}
LARGE = ("AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Less")

# op: (the gradient's name, the other input's name); both inputs have one shape
BACKWARD = {
    **dict.fromkeys(("SigmoidGrad", "TanhGrad", "SqrtGrad", "RsqrtGrad"), ("dy", "y")),
    **dict.fromkeys(("ReciprocalGrad", "InvGrad"), ("dy", "y")),
    **dict.fromkeys(("ReluGrad", "Relu6Grad", "LeakyReluGrad"), ("gradients", "features")),
    **dict.fromkeys(("SoftplusGrad", "SoftsignGrad"), ("gradients", "features")),
    **dict.fromkeys(("EluGrad", "SeluGrad"), ("gradients", "outputs")),
}


def draw_of(first, second, names=("x", "y")):
    def draw(c, dtype):
        x_shape, y_shape = c.broadcastable(2)
        return {names[0]: first(c, dtype, x_shape), names[1]: second(c, dtype, y_shape)}

    return draw


def add_n(c, dtype):
    shape = c.shape()
    count = 3 if c.large else c.node.pick(1, 2, 3, 9, 17)
    return {"inputs": [c.addends(dtype, shape) for _ in range(count)]}


def select(c, dtype):
    shape = c.shape()
    condition = c.array(tf.bool, c.pick(shape, shape, shape[:1], []))
    return {"condition": condition, "x": c.array(dtype, shape), "y": c.array(dtype, shape)}


def select_v2(c, dtype):
    mask, left, right = c.broadcastable(3)
    return {
        "condition": c.array(tf.bool, mask),
        "t": c.array(dtype, left),
        "e": c.array(dtype, right),
    }


def clip_by_value(c, dtype):
    shape = c.shape()
    return {
        "t": c.array(dtype, shape, -9, 9),
        "clip_value_min": c.array(dtype, c.pick(shape, []), -5, 2),
        "clip_value_max": c.array(dtype, c.pick(shape, []), 3, 6),
    }


def approximate_equal(c, dtype):
    shape = c.shape()
    x, y = (with_ties(c, dtype, shape) for _ in range(2))
    return {"x": x, "y": y, "tolerance": c.node.pick(1e-5, 1.0, 1.5)}


OTHERS = {
    "AddN": (add_n, SUMMED),
    "Select": (select, EXACT),
    "SelectV2": (select_v2, EXACT),
    "ClipByValue": (clip_by_value, EXACT),
    "ApproximateEqual": (approximate_equal, EXACT),
}
DRAWS = {op: draw_of(*row[:2]) for op, row in OPS.items()} | {
    op: row[0] for op, row in OTHERS.items()
}


def special_pairs(op, dtype):
    # An extreme quotient is rounded before it is floored, so its last digit is an accident.
    x = y = special_values(dtype, extremes=op not in ("FloorDiv", "TruncateDiv"))
    if dtype.is_integer and op in DIVISIONS:
        y = y[(y != 0) & (y != -1)]
    if dtype.is_integer and op == "Pow":
        y = y[y >= 0]
    return {"x": x[:, np.newaxis], "y": y}


@cases(OPS)
def op(c, name):
    tolerance = OPS[name][2]
    c.sweep(name, DRAWS[name], tolerance, extra=3, large=name in LARGE)
    for dtype in dtypes_of(name):
        if dtype.is_integer or dtype.is_floating:
            c.check(name, special_pairs(name, dtype), f"{dtype.name}/special", tolerance)


@cases(OTHERS)
def other(c, op):
    dtypes = [dtype for dtype in dtypes_of(op) if op != "ClipByValue" or not dtype.is_complex]
    c.sweep(op, *OTHERS[op], dtypes=dtypes, large=op in ("AddN", "SelectV2"))


@cases(("LogicalAnd", "LogicalOr"))
def logic(c, op):
    c.sweep(op, draw_of(anything, anything), dtypes=[tf.bool], large=True)


@case
def polygamma(c):
    def orders(c, dtype, shape):
        return typed(c.array(tf.int8, shape, 1, 3), dtype)

    c.sweep("Polygamma", draw_of(orders, positive, ("a", "x")), CLOSE)


@case
def make_complex(c):
    def draw(c, dtype):
        parts = draw_of(anything, anything, ("real", "imag"))(c, dtype)
        return parts | {"Tout": tf.complex64 if dtype == tf.float32 else tf.complex128}

    c.sweep("Complex", draw)


@cases(BACKWARD)
def backward(c, op):
    gradient, forward = BACKWARD[op]

    def draw(c, dtype):
        shape = c.shape()
        slope = {"alpha": c.node.pick(0.2, 1.5, -0.5)} if op == "LeakyReluGrad" else {}
        values = c.nonzero(dtype, shape) if op == "SqrtGrad" else c.array(dtype, shape, -2, 8)
        return {gradient: c.array(dtype, shape), forward: values, **slope}

    c.sweep(op, draw, SUMMED, extra=2, large=op == "ReluGrad")
    for dtype in filter(is_inexact, dtypes_of(op)):
        kinks = typed([0, 6, 1, -1, 0.5], dtype)[1 if op == "SqrtGrad" else 0 :]
        sample = {gradient: c.array(dtype, kinks.shape), forward: kinks}
        c.check(op, sample, f"{dtype.name}/kinks", SUMMED)


@case
def broadcasting(c):
    """Every way in which up to four axes can be shared, stretched or left out."""
    samples = []
    for rank in range(5):
        for pattern in itertools.product("bxy", repeat=rank):
            sizes = list(zip(c.rng.integers(2, 5, rank), pattern, strict=True))
            sample = {}
            for name in "xy":
                shape = [size if owner in ("b", name) else 1 for size, owner in sizes]
                while shape[:1] == [1] and c.coin():
                    shape = shape[1:]
                sample[name] = c.array(tf.float32, shape)
            samples.append(sample)
    c.check("Sub", samples, "float32")


@case
def edges(c):
    for op in ("Equal", "NotEqual"):
        samples = [{"x": ones(2, 3), "y": y} for y in (ones(3), ones(4))]
        c.check(op, [each | {"incompatible_shape_error": False} for each in samples], "lenient")
    for op in DIVISIONS:
        if tf.int32 in dtypes_of(op):
            c.check(op, {"x": i32([7, -7, 0, 2**31 - 1]), "y": i32(-1)}, "by_minus_one")
    bounds = {"clip_value_min": f32(-1), "clip_value_max": f32(1)}
    c.check("ClipByValue", {"t": f32([-np.inf, np.inf, 0, -1, 1]), **bounds}, "infinite")
    values = special_values(tf.float32)
    c.check("SelectV2", {"condition": values > 0, "t": values, "e": f32(np.nan)}, "special")


@case
def failures(c):
    for op in ("AddV2", "Mul", "Less", "Equal", "Maximum"):
        c.rejects(op, {"x": ones(2, 3), "y": ones(3)}, shapes={"y": ones(2)}, empty={"y": ones(0)})
    # TensorFlow reports a zero divisor in the two Truncate ops as an internal error.
    for op in ("Div", "FloorDiv", "Mod", "FloorMod"):
        for dtype in (tf.int32, tf.int64):
            zero = {"y": typed([1, 0], dtype)}
            c.rejects(op, {"x": typed([7, -7], dtype), "y": typed(2, dtype)}, by_zero=zero)
    c.rejects("Pow", {"x": i32([2, 3]), "y": i32([3, 2])}, negative={"y": i32([1, -1])})
    c.rejects("AddN", {"inputs": [ones(2), ones(2)]}, shapes={"inputs": [ones(2), ones(1)]})
    c.rejects("ReluGrad", {"gradients": ones(2), "features": ones(2)}, shapes={"features": ones(3)})
    mask = np.array([True, False])
    c.rejects(
        "Select",
        {"condition": mask, "x": ones(2, 3), "y": ones(2, 3)},
        branches={"y": ones(2, 1)},
        rows={"x": ones(3, 2), "y": ones(3, 2)},
    )
    c.rejects("SelectV2", {"condition": mask, "t": ones(2), "e": ones()}, shapes={"t": ones(3)})
