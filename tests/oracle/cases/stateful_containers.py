"""TensorArrays and stacks. Each lives for one step, in which its ops are put in order."""

import numpy as np
import tensorflow.compat.v1 as tf

from cases.containers import ADDABLE, each_type, hidden, partly, refused, runs
from dtypes import f32, i32, i64, ones
from harness import Small, case

raw = tf.raw_ops


class Array:
    """A TensorArray, whose ops each wait for the one before."""

    def __init__(self, size, dtype=tf.float32, made=None, **attrs):
        self.dtype = dtype
        self.handle, self.flow = made or raw.TensorArrayV3(size=size, dtype=dtype, **attrs)

    def use(self, op, **arguments):
        results = op(handle=self.handle, flow_in=self.flow, **arguments)
        with tf.control_dependencies(tf.nest.flatten(results)):
            self.flow = tf.identity(self.flow)
        return results

    def put(self, op, **arguments):
        self.flow = self.use(op, **arguments)
        return self

    def write(self, index, value):
        return self.put(raw.TensorArrayWriteV3, index=index, value=value)

    def scatter(self, indices, value):
        return self.put(raw.TensorArrayScatterV3, indices=indices, value=value)

    def split(self, value, lengths):
        return self.put(raw.TensorArraySplitV3, value=value, lengths=lengths)

    def read(self, index):
        return self.use(raw.TensorArrayReadV3, index=index, dtype=self.dtype)

    def gather(self, indices, **attrs):
        return self.use(raw.TensorArrayGatherV3, indices=indices, dtype=self.dtype, **attrs)

    def concat(self, **attrs):
        return self.use(raw.TensorArrayConcatV3, dtype=self.dtype, **attrs)

    def size(self):
        return self.use(raw.TensorArraySizeV3)

    def gradient(self, source, op=raw.TensorArrayGradV3, **arguments):
        return Array(None, self.dtype, self.use(op, source=source, **arguments))

    def close(self):
        with tf.control_dependencies([self.flow]):
            closed = raw.TensorArrayCloseV3(handle=self.handle)
        with tf.control_dependencies([closed]):
            self.flow = tf.identity(self.flow)
        return self


@case
def tensor_arrays(c):
    def write_then_read(rows, indices, value, size, shape, attrs):
        array = Array(size, rows.dtype, identical_element_shapes=True, **attrs)
        array.scatter(indices, rows).write(12, value)
        results = [array.size(), array.read(12), array.gather(tf.range(12), element_shape=shape)]
        if not attrs["clear_after_read"]:
            results += [array.read(12), array.gather(tf.constant([12, 12, 0]))]
        return results, array.close().flow

    def split_then_concat(whole, lengths, size, row):
        array = Array(size, whole.dtype, dynamic_size=True).split(whole, lengths)
        return array.size(), array.concat(element_shape_except0=row)

    for dtype, shape in each_type(c):
        grows = c.coin()
        # TensorFlow has no zeros of strings for what is left unwritten.
        indices = c.subset(12, 1 if dtype == tf.string else 0.7)
        attrs = {"element_shape": partly(c, shape), "dynamic_size": grows}
        sample = {
            "rows": c.array(dtype, [len(indices), *shape]),
            "indices": i32(indices),
            "value": c.array(dtype, shape),
            "size": Small(c.int(0, 15) if grows else 13),
            "shape": partly(c, shape),
            "attrs": attrs | {"clear_after_read": c.coin()},
        }
        c.check(write_then_read, sample, dtype.name)
        whole, lengths = runs(c, dtype, shape)
        size, row = Small(c.int(0, len(lengths))), partly(c, shape)
        sample = {"whole": whole, "lengths": lengths, "size": size, "row": row}
        c.check(split_then_concat, sample, dtype.name)
    c.step("gather_nothing", Array(0).gather(i32([]), element_shape=[2]))
    c.step("concat_nothing", Array(0).concat(element_shape_except0=[2]))


@case
def tensor_array_gradients(c):
    def accumulate(rows, terms):
        array = Array(3, rows.dtype).scatter([0, 1, 2], rows)
        array.read(1)
        first = array.gradient("a").write(0, terms[0]).write(0, terms[1])
        array.flow = first.flow
        again = array.gradient("a").scatter([0, 2], tf.stack(terms))
        other = array.gradient("b").write(1, terms[0])
        wide = array.gradient("c", raw.TensorArrayGradWithShape, shape_to_prepend=[2])
        wide.write(2, tf.stack(terms))
        return [[each.size(), each.gather([0, 1, 2])] for each in (again, other, wide)], terms

    for dtype, shape in each_type(c, ADDABLE):
        terms = [c.addends(dtype, shape) for _ in range(2)]
        c.check(accumulate, {"rows": c.array(dtype, [3, *shape]), "terms": terms}, dtype.name)
    parts = Array(2, dynamic_size=True).split(ones(3, 2), i64([1, 2])).write(2, ones(4, 2))
    c.step("concat_of_split", parts.gradient("a").write(1, f32([[1, 2], [3, 4]])).concat())
    c.step("past_end", Array(1, element_shape=[2]).gradient("a").read(3))


@case
def tensor_array_mistakes(c):
    def read_once():
        array = Array(2, element_shape=[])
        array.read(0)
        return array

    def frozen():
        array = Array(1, dynamic_size=True)
        array.gradient("a")
        return array

    def ragged():
        return Array(2).write(0, ones(2, 2)).write(1, ones(2, 3))

    bad_arrays = {
        "negative_size": Array(hidden(-1)),
        "write_past_end": Array(2).write(2, 1.0),
        "write_negative": Array(2, dynamic_size=True).write(-1, 1.0),
        "write_type": Array(2).write(0, 1),
        "write_shape": Array(2, element_shape=[2]).write(0, hidden(ones(3))),
        "write_twice": Array(2).write(0, 1.0).write(0, 1.0),
        "write_after_read": read_once().write(0, 1.0),
        "second_shape": Array(2, identical_element_shapes=True).write(0, 1.0).write(1, ones(2)),
        "grow_after_gradient": frozen().write(1, 1.0),
        "gradient_shape": Array(1).write(0, ones(2)).gradient("a").write(0, ones(3)),
        "scatter_past_end": Array(2).scatter([0, 2], ones(2)),
        "scatter_rows": Array(2).scatter(hidden([0]), ones(2)),
        "scatter_scalar": Array(2).scatter([0], hidden(1.0)),
        "split_sum": Array(2).split(ones(3), i64([1, 1])),
        "split_size": Array(3).split(ones(3), i64([1, 2])),
        "write_closed": Array(2).close().write(0, 1.0),
    }
    for label, array in bad_arrays.items():
        refused(c, label, array.flow)
    bad_reads = {
        "read_past_end": Array(2).read(2),
        "read_unwritten": Array(2).read(0),
        "read_twice": read_once().read(0),
        "read_type": Array(1).write(0, 1.0).use(raw.TensorArrayReadV3, index=0, dtype=tf.int32),
        "size_closed": Array(2).close().size(),
        "gather_ragged": ragged().gather([0, 1]),
        "gather_shape": ragged().gather([0], element_shape=[2, 3]),
        "gather_nothing": Array(0).gather(i32([])),
        "concat_ragged": ragged().concat(),
        "concat_scalars": Array(1).write(0, 1.0).concat(),
        "concat_nothing": Array(0).concat(),
    }
    for label, results in bad_reads.items():
        refused(c, label, results)


@case
def stacks(c):
    def use(items, pops=None, limit=-1, dtype=None, close=False):
        dtype = dtype or tf.as_dtype(items[0].dtype)
        handle = raw.StackV2(max_size=limit, elem_type=dtype)
        results = []

        def in_turn(op, **arguments):
            with tf.control_dependencies(results[-1:]):
                results.append(op(handle=handle, **arguments))

        for each in items:
            in_turn(raw.StackPushV2, elem=each, swap_memory=c.coin())
        if close:
            in_turn(raw.StackCloseV2)
        for _ in range(len(items) if pops is None else pops):
            in_turn(raw.StackPopV2, elem_type=dtype)
        in_turn(raw.StackCloseV2)
        return results

    for dtype, _ in each_type(c):
        items = [c.array(dtype, c.shape(0, 3)) for _ in range(c.pick(1, 3, 10))]
        c.check(use, {"items": items, "limit": Small(c.pick(-1, len(items)))}, dtype.name)
    refused(c, "empty", use([ones(2)], pops=2))
    refused(c, "full", use([ones(2), ones(2)], limit=1))
    refused(c, "type", use([np.int32(1)], dtype=tf.float32))
    refused(c, "closed", use([ones(2)], close=True))
