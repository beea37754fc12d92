"""Ops that move elements to or from places given by indices."""

import math

import numpy as np
import tensorflow.compat.v1 as tf

from dtypes import EXACT, SUMMED, dtypes_of, f32, i32, ones, typed
from harness import Small, case, cases


def gather(c, dtype):
    shape = c.shape(1, 4, empty=False)
    indices = c.indices(c.small_shape(min_dim=c.pick(0, 1, 1)), shape[0], c.node.index_type())
    return {"params": c.array(dtype, shape), "indices": indices}


def gather_v2(c, dtype):
    batch_dims = c.node.pick(0, 0, 1, 2)
    shape = c.shape(batch_dims + 1, 4, empty=False)
    axis = c.int(batch_dims, len(shape) - 1)
    picked = [shape[axis]] if c.large else c.small_shape(min_dim=c.pick(0, 1, 1, 1))
    index_type = c.node.index_type()
    return {
        "params": c.array(dtype, shape),
        "indices": c.indices(shape[:batch_dims] + picked, shape[axis], index_type),
        "axis": Small(axis - len(shape) * c.coin(), c.node.index_type()),
        "batch_dims": batch_dims,
    }


def gather_nd(c, dtype):
    shape = c.shape(1, empty=False)
    batch, index_type = c.small_shape(min_dim=c.pick(0, 1, 1)), c.node.index_type()
    indices = c.nd_indices(batch, shape[: c.int(1, len(shape))], index_type)
    return {"params": c.array(dtype, shape), "indices": indices}


def nd_updates(c, dtype, shape, distinct):
    """The indices and updates of an N-dimensional scatter into `shape`."""
    depth = c.int(1, len(shape))
    batch = c.batch_within(math.prod(shape[:depth]), 1) if distinct else c.small_shape(1)
    return {
        "indices": c.nd_indices(batch, shape[:depth], c.node.index_type(), distinct),
        "updates": c.addends(dtype, batch + shape[depth:]),
    }


def scatter_nd(c, dtype):
    shape = c.shape(1, empty=False)
    updates = nd_updates(c, dtype, shape, distinct=dtype == tf.string)
    return updates | {"shape": Small(shape, tf.as_dtype(updates["indices"].dtype))}


def tensor_scatter(distinct):
    def draw(c, dtype):
        shape = c.shape(1, empty=False)
        return {"tensor": c.addends(dtype, shape), **nd_updates(c, dtype, shape, distinct)}

    return draw


def few_values(c, dtype, shape):
    """Values with many repeats and zeros."""
    if dtype in (tf.bool, tf.string):
        return c.array(dtype, shape)
    return typed(c.array(tf.int8, shape, 0 if dtype.is_unsigned else -3, 3), dtype)


def where(c, dtype):
    return {"condition": few_values(c, dtype, c.shape(1))}


def unique(c, dtype):
    return {"x": few_values(c, dtype, c.dims(1)), "out_idx": c.node.index_type()}


def list_diff(c, dtype):
    return unique(c, dtype) | {"y": few_values(c, dtype, [c.int(0, 5)])}


def dynamic_stitch(c, dtype, repeats=2):
    inner = c.small_shape()
    shapes = [c.small_shape(min_dim=c.pick(0, 1, 1)) for _ in range(c.node.int(1, 4))]
    sizes = [math.prod(shape) for shape in shapes]
    # Every row is written, since TensorFlow leaves a gap uninitialised. A later write wins.
    rows = c.rng.permutation(sum(sizes)) % max(1, sum(sizes) - c.int(0, repeats))
    pieces = np.split(rows, np.cumsum(sizes)[:-1])
    return {
        "indices": [Small(each.reshape(shape)) for each, shape in zip(pieces, shapes, strict=True)],
        "data": [c.array(dtype, shape + inner) for shape in shapes],
    }


def dynamic_partition(c, dtype):
    shape, count = c.shape(0, 4), c.node.int(1, 4)
    partitions = c.indices(shape[: c.int(0, len(shape))], count)
    return {"data": c.array(dtype, shape), "partitions": partitions, "num_partitions": count}


def band_part(c, dtype):
    shape, index_type = c.shape(2, 4), c.node.index_type()
    return {
        "input": c.array(dtype, shape),
        "num_lower": Small(c.int(-1, min(shape[-2], 3)), index_type),
        "num_upper": Small(c.int(-1, min(shape[-1], 3)), index_type),
    }


DRAWS = {
    "Gather": gather,
    "GatherV2": gather_v2,
    "GatherNd": gather_nd,
    "ScatterNd": scatter_nd,
    "TensorScatterUpdate": tensor_scatter(distinct=True),
    **{f"TensorScatter{kind}": tensor_scatter(False) for kind in ("Add", "Sub", "Min", "Max")},
    "Where": where,
    "Unique": unique,
    "ListDiff": list_diff,
    "DynamicStitch": dynamic_stitch,
    "ParallelDynamicStitch": lambda c, dtype: dynamic_stitch(c, dtype, repeats=0),
    "DynamicPartition": dynamic_partition,
    "MatrixBandPart": band_part,
}
ADDING = ("ScatterNd", "TensorScatterAdd", "TensorScatterSub")
LARGE = ("GatherV2", "TensorScatterAdd", "Unique", "DynamicPartition")


@cases(DRAWS)
def op(c, name):
    dtypes = dtypes_of(name, "Tparams" if name.startswith("Gather") else "T")
    tolerance = SUMMED if name in ADDING else EXACT
    c.sweep(name, DRAWS[name], tolerance, dtypes=dtypes, extra=8, large=name in LARGE)


@case
def edges(c):
    matrix = c.array(tf.float32, [3, 4])
    c.check("GatherNd", {"params": matrix, "indices": i32([[], []])}, "depth_zero")
    batched = {"params": matrix, "indices": i32([[1], [0], [3]]), "axis": Small(1)}
    c.check("GatherV2", batched | {"batch_dims": -1}, "negative_batch_dims")
    c.check("GatherV2", {"params": ones(3, 0), "indices": i32([2]), "axis": Small(0)}, "empty_rows")
    nothing = {"indices": np.zeros([0, 1], np.int32), "updates": ones(0, 4)}
    c.check("ScatterNd", nothing | {"shape": Small([3, 4])}, "no_updates")
    c.check("TensorScatterUpdate", nothing | {"tensor": matrix}, "no_updates")
    c.check("Where", {"condition": f32([0, -0.0, np.nan, np.inf])}, "special")
    c.check("Where", {"condition": c.rng.random([331, 307]) < 0.05}, "large")
    c.check("Unique", {"x": f32([0, np.inf, -0.0, -np.inf, np.inf])}, "special")


@case
def failures(c):
    matrix = ones(2, 3)
    outside = {"high": {"indices": i32([0, 2])}, "negative": {"indices": i32([-1])}}
    c.rejects("Gather", {"params": matrix, "indices": i32([1])}, **outside)
    c.rejects(
        "GatherV2",
        {"params": matrix, "indices": i32([1]), "axis": i32(0)},
        axis={"axis": i32(2)},
        scalar={"params": ones()},
        **outside,
    )
    outside = {"high": {"indices": i32([[2]])}, "negative": {"indices": i32([[-1]])}}
    c.rejects(
        "GatherNd",
        {"params": matrix, "indices": i32([[1]])},
        depth={"indices": i32([[0, 0, 0]])},
        **outside,
    )
    update = {"indices": i32([[1]]), "updates": ones(1, 3)}
    outside["updates"] = {"updates": ones(1, 2)}
    c.rejects("ScatterNd", update | {"shape": i32([2, 3])}, **outside)
    for op in ("TensorScatterUpdate", "TensorScatterAdd"):
        c.rejects(op, update | {"tensor": matrix}, **outside)
    c.rejects("Unique", {"x": ones(2)}, rank={"x": matrix})
    c.rejects(
        "DynamicPartition",
        {"data": matrix, "partitions": i32([0, 1]), "num_partitions": 2},
        out_of_range={"partitions": i32([0, 2])},
        length={"partitions": i32([0, 1, 1])},
    )
    c.rejects(
        "DynamicStitch",
        {"indices": [i32([1, 0])], "data": [matrix]},
        negative={"indices": [i32([-1, 0])]},
        length={"indices": [i32([0, 1, 2])]},
    )
    band = {"input": matrix, "num_lower": i32(0), "num_upper": i32(1)}
    c.rejects("MatrixBandPart", band, rank={"input": ones(3)}, wide={"num_lower": i32(3)})
