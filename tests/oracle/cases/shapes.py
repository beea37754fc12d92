"""Ops that read or change a shape, and ops that make a tensor from a description."""

import math

import numpy as np
import tensorflow.compat.v1 as tf

from dtypes import SUMMED, dtypes_of, f32, i32, ones, typed
from harness import Small, case, cases


def measure(c, dtype):
    return {"input": c.array(dtype, c.shape(0, 6)), "out_type": c.node.index_type()}


def shape_n(c, dtype):
    inputs = [c.array(dtype, c.shape()) for _ in range(c.node.int(1, 3))]
    return {"input": inputs, "out_type": c.node.index_type()}


def rank(c, dtype):
    return {"input": c.array(dtype, c.shape(0, 6))}


def like(c, dtype):
    return {"x": c.array(dtype, c.shape())}


def reshape(c, dtype):
    shape = c.shape()
    dims = [int(dim) for dim in c.rng.permutation(shape)]
    cut = c.int(0, len(dims))
    dims = c.pick(dims, [*dims[:cut], math.prod(dims[cut:])], [*dims[:cut], 1, *dims[cut:]])
    if dims and 0 not in dims and c.coin():
        dims[c.axis(len(dims))] = -1
    return {"tensor": c.array(dtype, shape), "shape": Small(dims, c.node.index_type())}


def expand_dims(c, dtype):
    shape = c.shape()
    axis = c.axis(len(shape) + 1)
    return {"input": c.array(dtype, shape), "axis": Small(axis, c.node.index_type())}


def squeeze(c, dtype):
    shape = c.dims(c.node.int(0, 5))
    axes = c.node.subset(len(shape), 0.3)
    shape = [1 if axis in axes or c.coin(0.2) else dim for axis, dim in enumerate(shape)]
    return {"input": c.array(dtype, shape), "axis": c.node.either_sign(axes, len(shape))}


def broadcast_args(c, dtype):
    first, second = c.broadcastable(2)
    return {"s0": Small(first, dtype), "s1": Small(second, dtype)}


def broadcast_to(c, dtype):
    shape = c.shape()
    return {"input": c.array(dtype, c.narrowed(shape)), "shape": Small(shape, c.node.index_type())}


def fill(c, dtype):
    return {"dims": Small(c.shape(), c.node.index_type()), "value": c.array(dtype, [])}


def make_range(c, dtype):
    # Quarters are exact, so no rounding decides how many elements there are.
    unit = 1 if dtype.is_integer else 0.25
    start, delta = c.int(-20, 20), c.pick(-1, 1) * c.int(1, 5)
    limit = start + np.sign(delta) * c.int(0, 40)
    values = {"start": start, "limit": limit, "delta": delta}
    # TensorFlow's shape inference cannot read constants of some types that its kernel takes.
    wrap = typed if dtype.size < 4 else Small
    return {name: wrap(value * unit, dtype) for name, value in values.items()}


def one_hot(c, dtype):
    shape, depth = c.dims(c.node.int(0, 3)), c.int(0, 6)
    return {
        # An index outside [0, depth) gives a row that is all off.
        "indices": c.array(c.node.pick(tf.int32, tf.int64, tf.uint8, tf.int8), shape, -1, depth),
        "depth": Small(depth),
        "on_value": c.array(dtype, []),
        "off_value": c.array(dtype, []),
        "axis": c.node.int(-1, len(shape)),
    }


def transpose(c, dtype):
    shape = c.shape(0, 6)
    order = c.rng.permutation(len(shape))
    return {"x": c.array(dtype, shape), "perm": Small(order, c.node.index_type())}


def invert_permutation(c, dtype):
    return {"x": Small(c.rng.permutation(c.int(0, 9)), dtype)}


DRAWS = {
    "Shape": measure,
    "ShapeN": shape_n,
    "Size": measure,
    "Rank": rank,
    "Reshape": reshape,
    "ExpandDims": expand_dims,
    "Squeeze": squeeze,
    "BroadcastArgs": broadcast_args,
    "BroadcastGradientArgs": broadcast_args,
    "BroadcastTo": broadcast_to,
    "Fill": fill,
    "ZerosLike": like,
    "OnesLike": like,
    "OneHot": one_hot,
    "Transpose": transpose,
    "ConjugateTranspose": transpose,
    "InvertPermutation": invert_permutation,
}
LARGE = ("BroadcastTo", "Fill", "Transpose")


@cases(DRAWS)
def op(c, name):
    c.sweep(name, DRAWS[name], extra=10, large=name in LARGE)


@case
def ranges(c):
    c.sweep("Range", make_range, dtypes=dtypes_of("Range", "Tidx"))
    c.check("Range", {"start": f32(0), "limit": f32(0.95), "delta": f32(0.1)}, "tenths", SUMMED)
    wide = {"start": i32(-(2**30)), "limit": i32(2**30 - 1), "delta": i32(2**28)}
    c.check("Range", wide, "wide")


@case
def lin_space(c):
    def draw(c, dtype):
        count = Small(c.pick(1, 2, c.int(3, 50)), c.node.index_type())
        return {"start": c.array(dtype, []), "stop": c.array(dtype, []), "num": count}

    c.sweep("LinSpace", draw, SUMMED)


@case
def large_transposes(c):
    """Blocked transposes are written once for each element size."""
    for dtype in (tf.uint8, tf.float16, tf.float32, tf.float64):
        sample = {"x": c.array(dtype, [331, 307]), "perm": Small([1, 0])}
        c.check("Transpose", sample, f"{dtype.name}/large")


@case
def gradient_args_of_ones(c):
    """Which side reduces an axis where both have size 1 is easy to get wrong."""
    pairs = [([1], [1]), ([1, 3], [1, 3]), ([1, 1], []), ([2, 1, 3], [1, 1]), ([0], [1]), ([], [])]
    c.check("BroadcastGradientArgs", [{"s0": i32(a), "s1": i32(b)} for a, b in pairs])


@case
def failures(c):
    matrix = ones(2, 3)
    c.rejects(
        "Reshape",
        {"tensor": matrix, "shape": i32([3, -1])},
        size={"shape": i32([4, 2])},
        remainder={"shape": i32([4, -1])},
        two_unknown={"shape": i32([-1, -1])},
        negative={"shape": i32([-2, -3])},
    )
    c.rejects("ExpandDims", {"input": matrix, "axis": i32(2)}, axis={"axis": i32(3)})
    c.rejects("Squeeze", {"input": ones(2, 1), "axis": [1]}, not_one={"input": matrix})
    for op in ("BroadcastArgs", "BroadcastGradientArgs"):
        c.rejects(op, {"s0": i32([2, 3]), "s1": i32([3])}, shapes={"s1": i32([2])})
    c.rejects(
        "BroadcastTo",
        {"input": matrix, "shape": i32([2, 2, 3])},
        shapes={"shape": i32([2, 4])},
        rank={"shape": i32([3])},
    )
    c.rejects(
        "Fill",
        {"dims": i32([2]), "value": ones()},
        negative={"dims": i32([-1])},
        not_scalar={"value": ones(2)},
    )
    c.rejects(
        "Range",
        {"start": i32(0), "limit": i32(5), "delta": i32(2)},
        zero_step={"delta": i32(0)},
        direction={"delta": i32(-1)},
    )
    c.rejects("LinSpace", {"start": f32(0), "stop": f32(1), "num": i32(2)}, none={"num": i32(0)})
    c.rejects(
        "OneHot",
        {"indices": i32([0]), "depth": i32(2), "on_value": f32(1), "off_value": f32(0)},
        depth={"depth": i32(-1)},
    )
    c.rejects(
        "Transpose",
        {"x": matrix, "perm": i32([1, 0])},
        repeated={"perm": i32([1, 1])},
        out_of_range={"perm": i32([0, 2])},
        length={"perm": i32([0])},
    )
    c.rejects(
        "InvertPermutation",
        {"x": i32([1, 0])},
        repeated={"x": i32([1, 1])},
        out_of_range={"x": i32([0, 2])},
    )
