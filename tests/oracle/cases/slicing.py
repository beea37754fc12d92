"""Ops that join, cut, pad and repeat tensors."""

import numpy as np
import tensorflow.compat.v1 as tf

from dtypes import i32, ones, typed
from harness import Small, case, cases


def resized(shape, axis, size):
    shape = list(shape)
    shape[axis] = size
    return shape


def piece_shapes(c, min_count):
    """An axis, and shapes that differ only along it."""
    shape = c.dims(c.node.int(1, 5))
    axis = c.node.axis(len(shape))
    count = c.node.int(min_count, 4)
    return axis, [resized(shape, axis, c.int(0, shape[axis] + 1)) for _ in range(count)]


def concat(c, dtype):
    axis, shapes = piece_shapes(c, 2)
    return {"concat_dim": Small(axis), "values": [c.array(dtype, shape) for shape in shapes]}


def concat_v2(c, dtype):
    axis, shapes = piece_shapes(c, 2)
    values = [c.array(dtype, shape) for shape in shapes]
    return {"values": values, "axis": Small(axis, c.node.index_type())}


def concat_offset(c, dtype):
    axis, shapes = piece_shapes(c, 2)
    return {"concat_dim": Small(axis), "shape": [Small(shape, dtype) for shape in shapes]}


def split(c, dtype):
    shape, count = c.shape(1), c.node.int(1, 3)
    axis = c.axis(len(shape))
    value = c.array(dtype, resized(shape, axis, shape[axis] * count))
    return {"axis": Small(axis), "value": value, "num_split": count}


def split_v(c, dtype):
    axis, shapes = piece_shapes(c, 1)
    sizes = [shape[axis] for shape in shapes]
    value = c.array(dtype, resized(shapes[0], axis, sum(sizes)))
    if len(sizes) > 1 and c.coin():
        sizes[c.axis(len(sizes))] = -1
    # Given constant sizes, TensorFlow's shape inference takes a fed axis for axis 0.
    index_type, is_fed = c.node.index_type(), c.node.coin()
    return {
        "value": value,
        "size_splits": (typed if is_fed else Small)(sizes, index_type),
        "axis": i32(axis) if is_fed else axis,
        "num_split": len(sizes),
    }


def pack(c, dtype):
    shape = c.dims(c.node.int(0, 4))
    values = [c.array(dtype, shape) for _ in range(c.node.int(1, 4))]
    return {"values": values, "axis": c.node.axis(len(shape) + 1)}


def unpack(c, dtype):
    shape = c.dims(c.node.int(1, 5))
    axis, count = c.node.axis(len(shape)), c.node.int(1, 4)
    return {"value": c.array(dtype, resized(shape, axis, count)), "num": count, "axis": axis}


def plain_slice(c, dtype):
    shape, index = c.shape(), c.node.index_type()
    begin = [c.int(0, dim // 2) for dim in shape]
    room = [dim - start for dim, start in zip(shape, begin, strict=True)]
    size = [c.pick(-1, left, c.int(left // 2, left)) for left in room]
    return {
        "input": c.array(dtype, shape),
        "begin": Small(begin, index),
        "size": Small(size, index),
    }


def slice_spec(c):
    """An input shape, the inputs and masks of a strided slice of it, and its result's shape."""
    kinds = [c.node.pick("range", "range", "shrink", "new") for _ in range(c.node.int(1, 4))]
    if c.node.coin(0.4):
        kinds.insert(c.node.int(0, len(kinds)), "ellipsis")
    named = sum(kind in ("range", "shrink") for kind in kinds)
    skipped = c.int(0, min(2, 5 - len(kinds)))
    shape = c.dims(named + skipped, empty="shrink" not in kinds)
    masks = dict.fromkeys(("begin", "end", "ellipsis", "new_axis", "shrink_axis"), 0)
    rows, subscript, axis = [], [], 0
    for position, kind in enumerate(kinds):
        bit = 1 << position
        if kind in ("ellipsis", "new"):
            masks["ellipsis" if kind == "ellipsis" else "new_axis"] |= bit
            rows.append((0, 0, 1))
            subscript.append(... if kind == "ellipsis" else None)
            axis += skipped if kind == "ellipsis" else 0
            continue
        size = shape[axis]
        axis += 1
        if kind == "shrink":
            masks["shrink_axis"] |= bit
            index = c.axis(size)
            rows.append((index, index + 1, 1))
            subscript.append(index)
            continue
        # Bounds mostly point the way of the stride, or nearly every result would be empty.
        stride = c.pick(1, 1, 1, 2, 3, -1, -2)
        bounds = [c.int(0, size // 2), c.int(size // 2, size + 2)][:: 1 if stride > 0 else -1]
        begin, end = (bound - size * c.coin(0.3) for bound in bounds)
        open_begin, open_end = c.node.coin(0.3), c.node.coin(0.3)
        masks["begin"] |= bit * open_begin
        masks["end"] |= bit * open_end
        rows.append((begin, end, stride))
        subscript.append(slice(None if open_begin else begin, None if open_end else end, stride))
    index_type = c.node.index_type()
    columns = zip(("begin", "end", "strides"), zip(*rows, strict=True), strict=True)
    spec = {name: Small(column, index_type) for name, column in columns}
    spec |= {f"{name}_mask": mask for name, mask in masks.items()}
    return shape, spec, np.empty(shape)[tuple(subscript)].shape


def strided_slice(c, dtype):
    shape, spec, _ = slice_spec(c)
    return {"input": c.array(dtype, shape), **spec}


def strided_slice_grad(c, dtype):
    shape, spec, result = slice_spec(c)
    index_type = tf.as_dtype(spec["begin"].array.dtype)
    return {"shape": Small(shape, index_type), "dy": c.array(dtype, result), **spec}


def pad(c, dtype):
    shape = c.shape(0, 4)
    widths = np.reshape([c.pick(0, 0, 1, 2) for _ in range(2 * len(shape))], [-1, 2])
    return {"input": c.array(dtype, shape), "paddings": Small(widths, c.node.index_type())}


def pad_v2(c, dtype):
    return pad(c, dtype) | {"constant_values": c.array(dtype, [])}


def tile(c, dtype):
    shape = c.shape(0, 4)
    multiples = [0 if c.coin(0.03) else c.pick(1, 1, 2, 3) for _ in shape]
    if c.large:
        multiples = resized([1] * len(shape), c.axis(len(shape)), 2)
    return {"input": c.array(dtype, shape), "multiples": Small(multiples, c.node.index_type())}


def reverse(c, dtype):
    shape = c.shape(0, 6)
    axes = c.either_sign(c.subset(len(shape)), len(shape))
    return {"tensor": c.array(dtype, shape), "axis": Small(axes, c.node.index_type())}


DRAWS = {
    "Concat": concat,
    "ConcatV2": concat_v2,
    "Split": split,
    "SplitV": split_v,
    "Pack": pack,
    "Unpack": unpack,
    "Slice": plain_slice,
    "StridedSlice": strided_slice,
    "StridedSliceGrad": strided_slice_grad,
    "Pad": pad,
    "PadV2": pad_v2,
    "Tile": tile,
    "ReverseV2": reverse,
}
LARGE = ("ConcatV2", "SplitV", "Slice", "StridedSlice", "PadV2", "Tile", "ReverseV2")


@cases(DRAWS)
def op(c, name):
    c.sweep(name, DRAWS[name], extra=40 if "Strided" in name else 8, large=name in LARGE)


@case
def offsets(c):
    c.sweep("ConcatOffset", concat_offset, dtypes=[tf.int32, tf.int64])


@case
def failures(c):
    matrix = ones(2, 3)
    c.rejects(
        "ConcatV2",
        {"values": [matrix, ones(1, 3)], "axis": i32(0)},
        shapes={"axis": i32(1)},
        axis={"axis": i32(2)},
        ranks={"values": [matrix, ones(3)]},
    )
    c.rejects("Split", {"axis": i32(0), "value": matrix, "num_split": 2}, uneven={"axis": i32(1)})
    c.rejects(
        "SplitV",
        {"value": matrix, "size_splits": i32([1, 2]), "axis": i32(1), "num_split": 2},
        total={"size_splits": i32([2, 2])},
        two_unknown={"size_splits": i32([-1, -1])},
    )
    c.rejects("Pack", {"values": [matrix, matrix]}, shapes={"values": [matrix, ones(3, 2)]})
    c.rejects("Unpack", {"value": matrix, "num": 2}, count={"value": ones(3, 2)})
    c.rejects(
        "Slice",
        {"input": matrix, "begin": i32([0, 1]), "size": i32([2, 2])},
        past_end={"size": i32([2, 3])},
        negative={"begin": i32([-1, 0])},
    )
    spec = {"begin": i32([1, 0]), "end": i32([2, 3]), "strides": i32([1, 1]), "shrink_axis_mask": 1}
    c.rejects(
        "StridedSlice",
        {"input": matrix, **spec},
        zero_stride={"strides": i32([1, 0])},
        out_of_range={"begin": i32([2, 0])},
        rank={"input": ones(3)},
    )
    c.rejects("StridedSliceGrad", {"shape": i32([2, 3]), "dy": ones(3), **spec}, dy={"dy": ones(2)})
    c.rejects(
        "Pad",
        {"input": ones(2), "paddings": i32([[1, 1]])},
        negative={"paddings": i32([[-1, 1]])},
        rank={"input": matrix},
    )
    c.rejects(
        "Tile",
        {"input": matrix, "multiples": i32([1, 2])},
        negative={"multiples": i32([-1, 1])},
        length={"multiples": i32([2])},
    )
    c.rejects(
        "ReverseV2",
        {"tensor": matrix, "axis": i32([0])},
        axis={"axis": i32([2])},
        twice={"axis": i32([0, -2])},
    )
