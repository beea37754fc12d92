"""Lists and optionals. Neither can be fetched, so each case reads one out."""

import tensorflow.compat.v1 as tf

from dtypes import ALL, COMPLEXES, FLOATS, SUMMED, i32, i64, ones
from harness import Small, case

raw = tf.raw_ops
ADDABLE = (*FLOATS, *COMPLEXES, tf.int32, tf.int64, tf.uint8)
ANY_SHAPE = -1


def partly(c, shape):
    """`shape` with some sizes left open, or None for any rank. It is part of the node."""
    return None if c.coin(0.3) else [None if c.coin(0.3) else size for size in shape]


def sizes(shape, dtype=tf.int32):
    """An element_shape input."""
    if shape is None:
        return tf.constant(ANY_SHAPE, dtype)
    return Small([-1 if size is None else size for size in shape], dtype)


def each_type(c, dtypes=ALL):
    """Every type once, then the first some more, each with a shape for the elements."""
    for dtype in (*dtypes, *[dtypes[0]] * 6):
        yield dtype, c.shape(0, 3)


def item(handle, index, dtype, shape=ANY_SHAPE):
    return raw.TensorListGetItem(
        input_handle=handle, index=index, element_shape=shape, element_dtype=dtype
    )


def stacked(handle, dtype=tf.float32, shape=ANY_SHAPE, **attrs):
    return raw.TensorListStack(
        input_handle=handle, element_shape=shape, element_dtype=dtype, **attrs
    )


def described(handle):
    shapes = [
        raw.TensorListElementShape(input_handle=handle, shape_type=dtype)
        for dtype in (tf.int32, tf.int64)
    ]
    return [raw.TensorListLength(input_handle=handle), *shapes]


def pushed(items, dtype=tf.float32, shape=ANY_SHAPE, limit=-1):
    handle = raw.EmptyTensorList(element_shape=shape, max_num_elements=limit, element_dtype=dtype)
    for each in items:
        handle = raw.TensorListPushBack(input_handle=handle, tensor=each)
    return handle


def popped(handle, dtype=tf.float32, shape=ANY_SHAPE):
    return raw.TensorListPopBack(input_handle=handle, element_shape=shape, element_dtype=dtype)


def reserved(count, dtype=tf.float32, shape=ANY_SHAPE):
    return raw.TensorListReserve(element_shape=shape, num_elements=count, element_dtype=dtype)


def with_item(handle, index, value, **attrs):
    return raw.TensorListSetItem(input_handle=handle, index=index, item=value, **attrs)


def listed(rows, shape=ANY_SHAPE):
    return raw.TensorListFromTensor(tensor=rows, element_shape=shape)


def concatenated(handle, dtype=tf.float32, shape=ANY_SHAPE, lengths=()):
    return raw.TensorListConcatV2(
        input_handle=handle, element_shape=shape, leading_dims=lengths, element_dtype=dtype
    )


def contents(optional, *dtypes, shapes=None):
    shapes = shapes or [None] * len(dtypes)
    return raw.OptionalGetValue(optional=optional, output_types=dtypes, output_shapes=shapes)


def runs(c, dtype, row):
    """A tensor, and lengths that add up to its first size."""
    lengths = [c.int(0, 4) for _ in range(c.int(1, 10))]
    return c.array(dtype, [sum(lengths), *row]), i64(lengths)


def refused(c, label, results):
    c.step(f"fails/{label}", results, fails=True)


def hidden(value):
    """A constant that TensorFlow's shape rules cannot see, so that its kernels do the checking."""
    return tf.placeholder_with_default(value, None)


@case
def push_and_pop(c):
    def push_then_pop(items, shape, limit):
        dtype = items[0].dtype
        handle = full = pushed(items, dtype, shape, limit)
        results = []
        for _ in items:
            handle, last = popped(handle, dtype)
            results.append(last)
        return results, described(handle), described(full), item(full, 0, dtype)

    for dtype, shape in each_type(c):
        given, count = partly(c, shape), c.pick(1, 2, 9)
        items = [c.array(dtype, c.shape(0, 3) if given is None else shape) for _ in range(count)]
        limit = Small(c.pick(-1, count))
        sample = {"items": items, "shape": sizes(given, c.index_type()), "limit": limit}
        c.check(push_then_pop, sample, dtype.name)


@case
def reserve_and_set(c):
    def set_then_get(value, shape, exact, count, index, other, size):
        dtype = value.dtype
        blank = reserved(count, dtype, shape)
        handle = with_item(blank, index, value)
        grown = with_item(handle, count + 9, value, resize_if_index_out_of_bounds=True)
        resized = raw.TensorListResize(input_handle=grown, size=size)
        return [
            [item(handle, index, dtype), item(handle, other, dtype)],
            [item(blank, index, dtype, exact), popped(blank, dtype, exact)[1]],
            [stacked(handle, dtype), stacked(grown, dtype), stacked(resized, dtype, exact)],
            described(resized),
        ]

    for dtype, shape in each_type(c):
        count = c.int(1, 70)
        sample = {
            "value": c.array(dtype, shape),
            "shape": sizes(partly(c, shape), c.index_type()),
            "exact": sizes(shape),
            "count": Small(count),
            "index": Small(c.int(0, count - 1)),
            "other": Small(c.int(0, count - 1)),
            "size": Small(c.int(0, 90)),
        }
        c.check(set_then_get, sample, dtype.name)


@case
def gather_and_scatter(c):
    def scatter_then_gather(rows, indices, shape, exact, picks, count):
        dtype, given = rows.dtype, {"tensor": rows, "indices": indices}
        whole = listed(rows, shape)
        sized = raw.TensorListScatterV2(**given, element_shape=shape, num_elements=20)
        # Where a scatter leaves a gap past the end, TensorFlow puts float vectors of length 0.
        padded = raw.TensorListResize(input_handle=whole, size=20)
        appended = {"tensor": rows, "indices": tf.range(count, 2 * count)}
        lists = [
            whole,
            sized,
            raw.TensorListScatter(**given, element_shape=shape),
            raw.TensorListScatterV2(**given, element_shape=shape, num_elements=-1),
            raw.TensorListScatterIntoExistingList(input_handle=padded, **given),
            raw.TensorListScatterIntoExistingList(input_handle=whole, **appended),
        ]
        return [
            [[stacked(each, dtype, exact), described(each)] for each in lists],
            stacked(whole, dtype, exact, num_elements=count),
            raw.TensorListGather(
                input_handle=sized, indices=picks, element_shape=exact, element_dtype=dtype
            ),
        ]

    for dtype, shape in each_type(c):
        count = c.int(0, 12)
        sample = {
            "rows": c.array(dtype, [count, *shape]),
            "indices": c.indices([count], 20),
            "shape": sizes(partly(c, shape), c.index_type()),
            "exact": sizes(shape),
            "picks": c.indices([c.int(0, 9)], 20),
            "count": count,
        }
        c.check(scatter_then_gather, sample, dtype.name)


@case
def split_and_concat(c):
    def split_then_concat(whole, lengths, shape, row, unset):
        dtype = whole.dtype
        handle = raw.TensorListSplit(tensor=whole, element_shape=shape, lengths=lengths)
        longer = raw.TensorListResize(input_handle=handle, size=tf.size(lengths) + 2)
        return [
            item(handle, 0, dtype),
            described(handle),
            raw.TensorListConcat(input_handle=handle, element_dtype=dtype, element_shape=row),
            concatenated(handle, dtype, shape),
            concatenated(longer, dtype, shape, tf.concat([lengths, unset], 0)),
        ]

    for dtype, row in each_type(c):
        whole, lengths = runs(c, dtype, row)
        sample = {
            "whole": whole,
            "lengths": lengths,
            "shape": sizes(partly(c, [None, *row]), c.index_type()),
            "row": partly(c, [None, *row]),
            "unset": i64([c.int(1, 3), c.int(1, 3)]),
        }
        c.check(split_then_concat, sample, dtype.name)
    c.step("no_elements", concatenated(pushed([]), shape=[-1, 3]))
    c.step("length_from_shape", concatenated(reserved(3, shape=[2, 3])))
    c.step("length_from_others", concatenated(with_item(reserved(3), 1, ones(2, 3))))


@case
def zeros_and_sums(c):
    def zeros_and_sum(rows, more, value, shape, index):
        dtype, dense = rows.dtype, listed(rows, shape)
        sparse = with_item(reserved(tf.shape(rows)[0], dtype), index, value)
        zeros = raw.ZerosLike(x=dense)
        terms = [[dense], [dense, dense], [sparse, zeros], [sparse, listed(more), sparse, dense]]
        lists = [zeros, raw.ZerosLike(x=sparse), *(raw.AddN(inputs=each) for each in terms), dense]
        return [[stacked(each, dtype), described(each)] for each in lists]

    for dtype, shape in each_type(c, ADDABLE):
        count = c.int(1, 20)
        sample = {
            "rows": c.addends(dtype, [count, *shape]),
            "more": c.addends(dtype, [count, *shape]),
            "value": c.addends(dtype, shape),
            "shape": sizes(partly(c, shape)),
            "index": Small(c.int(0, count - 1)),
        }
        c.check(zeros_and_sum, sample, dtype.name, SUMMED)
    handle = listed(ones(2, 3))
    measures = [raw.Shape, raw.Rank, raw.Size]
    c.step("measures", [[op(input=handle) for op in measures], raw.ShapeN(input=[handle])])


@case
def nested(c):
    def nest(rows, more):
        optional = raw.OptionalFromValue(components=[listed(more), rows])
        outer = pushed([listed(rows), optional, raw.OptionalNone()], tf.variant, i32([]))
        results = []
        for each in (outer, raw.ZerosLike(x=outer), raw.AddN(inputs=[outer, outer])):
            inner, plain = contents(item(each, 1, tf.variant), tf.variant, tf.float32)
            results += [stacked(item(each, 0, tf.variant)), stacked(inner), plain]
            results.append(raw.OptionalHasValue(optional=popped(each, tf.variant)[1]))
        return results

    for _ in range(4):
        rows, more = (c.addends(tf.float32, c.shape(1, 3, empty=False)) for _ in range(2))
        c.check(nest, {"rows": rows, "more": more})


@case
def optionals(c):
    def wrap(components, shapes):
        optional = raw.OptionalFromValue(components=components)
        values = contents(optional, *(each.dtype for each in components), shapes=shapes)
        return raw.OptionalHasValue(optional=optional), values

    for dtype, shape in each_type(c):
        components = [c.array(each, shape) for each in (dtype, c.pick(*ALL))[: c.int(1, 2)]]
        shapes = [partly(c, shape) for _ in components]
        c.check(wrap, {"components": components, "shapes": shapes}, dtype.name)
    some, none = raw.OptionalFromValue(components=[ones(2)]), raw.OptionalNone()
    c.step("none", raw.OptionalHasValue(optional=none))
    refused(c, "no_value", contents(none, tf.float32))
    refused(c, "type", contents(some, tf.int32))
    refused(c, "count", contents(some, tf.float32, tf.float32))
    refused(c, "shape", contents(some, tf.float32, shapes=[[3]]))
    refused(c, "list", raw.OptionalHasValue(optional=pushed([])))
    refused(c, "sum", raw.OptionalHasValue(optional=raw.AddN(inputs=[some, none])))


@case
def list_mistakes(c):
    def opaque(handle):
        """The same list, of which TensorFlow's shape rules know nothing."""
        return item(pushed([handle], tf.variant), 0, tf.variant)

    def gathered(handle, indices):
        return raw.TensorListGather(
            input_handle=handle, indices=i32(indices), element_shape=-1, element_dtype=tf.float32
        )

    def scattered(indices, count=-1, shape=ANY_SHAPE):
        return raw.TensorListScatterV2(
            tensor=hidden(ones(2, 3)), indices=i32(indices), element_shape=shape, num_elements=count
        )

    def split(lengths, shape=ANY_SHAPE):
        return raw.TensorListSplit(
            tensor=hidden(ones(3, 2)), element_shape=shape, lengths=i64(lengths)
        )

    pair, ragged = opaque(listed(ones(2, 3), [3])), pushed([ones(2, 2), ones(2, 3)])
    bad_lists = {
        "full": pushed([1.0, 2.0], limit=1),
        "push_type": raw.TensorListPushBack(input_handle=pair, tensor=i32([1, 2, 3])),
        "push_shape": raw.TensorListPushBack(input_handle=pair, tensor=ones(4)),
        "scalar_shape": pushed([], shape=hidden(3)),
        "negative_shape": pushed([], shape=hidden([-2])),
        "pop_empty": popped(pushed([]))[0],
        "negative_count": reserved(hidden(-1)),
        "negative_size": raw.TensorListResize(input_handle=pair, size=hidden(-1)),
        "set_past_end": with_item(pair, 2, ones(3)),
        "set_negative": with_item(pair, -1, ones(3)),
        "set_shape": with_item(pair, 0, ones(2)),
        "set_type": with_item(pair, 0, i32([1, 2, 3])),
        "from_scalar": listed(hidden(1.0)),
        "from_shape": listed(hidden(ones(2, 3)), [4]),
        "scatter_negative": scattered([0, -1]),
        "scatter_past_end": scattered([0, 4], 4),
        "scatter_count": scattered([0, 1], -2),
        "scatter_rows": scattered([0]),
        "scatter_shape": scattered([0, 1], shape=[2]),
        "split_short": split([1, 1]),
        "split_long": split([2, 2]),
        "split_negative": split([4, -1]),
        "split_shape": split([1, 2], [-1, 3]),
        "sum_lengths": raw.AddN(inputs=[reserved(1), reserved(2)]),
        "sum_types": raw.AddN(inputs=[pair, opaque(reserved(2, tf.int32))]),
        "sum_shapes": raw.AddN(inputs=[pair, ragged]),
        "optional": raw.OptionalNone(),
    }
    for label, handle in bad_lists.items():
        refused(c, label, raw.TensorListLength(input_handle=handle))
    bad_reads = {
        "get_past_end": item(pair, 2, tf.float32),
        "get_negative": item(pair, -1, tf.float32),
        "get_type": item(pair, 0, tf.int32),
        "get_unset": item(reserved(2), 0, tf.float32),
        "get_no_values": item(reserved(2, shape=[0]), 2, tf.float32, [0]),
        "pop_type": popped(pair, tf.int32)[1],
        "pop_unset": popped(reserved(2))[1],
        "stack_count": stacked(pair, num_elements=3),
        "stack_type": stacked(pair, tf.int32),
        "stack_shape": stacked(pair, shape=[2]),
        "stack_ragged": stacked(ragged),
        "stack_empty": stacked(pushed([])),
        "stack_unset": stacked(reserved(2)),
        "gather_past_end": gathered(pair, [0, 2]),
        "gather_negative": gathered(ragged, [-1]),
        "gather_nothing": gathered(ragged, []),
        "concat_ragged": concatenated(ragged),
        "concat_scalars": concatenated(pushed([1.0])),
        "concat_empty": concatenated(pushed([])),
        "concat_unset": concatenated(reserved(2), shape=[-1, 2]),
    }
    for label, results in bad_reads.items():
        refused(c, label, results)
    c.step("after_failure", stacked(pair))
