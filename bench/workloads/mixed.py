"""Many different ops on small matrices, drawn at random."""

import numpy as np
import tensorflow as tf

from model import Case, Tensor, normal, weights
from workloads.graphs import Builder
from workloads.to_onnx import translate

STRANDS = 4
MOST_ELEMENTS = 99
# A strand is squashed after this many ops that can grow it, which keeps its values moderate.
GROWTH_BETWEEN_SQUASHES = 3


def mixed_ops(rng: np.random.Generator, count: int) -> Case:
    """Each op replaces the end of one of a few strands, so the fetches need them all."""
    with tf.Graph().as_default():
        builder = Builder()
        x = builder.feed("x", normal(rng, 6, 8))
        weaver = _Weaver(rng, x)
        ends = [x * normal(rng, 8) for _ in range(STRANDS)]
        growth = [0] * STRANDS
        for _ in range(count - STRANDS):
            strand = rng.integers(STRANDS)
            if growth[strand] == GROWTH_BETWEEN_SQUASHES:
                ends[strand], growth[strand] = tf.tanh(ends[strand]), 0
            else:
                ends[strand] = weaver.extend(ends[strand])
                growth[strand] += ends[strand].op.type in ("AddV2", "Sub", "Mul", "Sum", "MatMul")
        model = builder.finish(ends)
    return Case(f"{count} ops", model, model, {"ONNX": translate(builder.graph, model)})


class _Weaver:
    """Draws ops, whose second operands are earlier results of any strand where one fits."""

    def __init__(self, rng: np.random.Generator, x: Tensor) -> None:
        self._rng = rng
        self._earlier = [x]

    def extend(self, x: Tensor) -> Tensor:
        kinds = {
            self._binary: 0.42,
            self._unary: 0.16,
            self._product: 0.1,
            self._reshape: 0.08,
            self._concat: 0.1,
            self._slice: 0.07,
            self._reduce: 0.07,
        }
        result = None
        while result is None:
            result = list(kinds)[self._rng.choice(len(kinds), p=list(kinds.values()))](x)
        self._earlier.append(result)
        return result

    def _pick(self, options: list[Tensor]) -> Tensor:
        return options[self._rng.integers(len(options))]

    def _binary(self, x: Tensor) -> Tensor:
        fitting = [y for y in self._earlier if y is not x and _broadcasts(x, y)]
        if fitting and self._rng.random() < 0.75:
            other = self._pick(fitting)
        else:
            other = normal(self._rng, x.shape[1])
        ops = [tf.add, tf.add, tf.subtract, tf.subtract, tf.multiply, tf.maximum, tf.minimum]
        return self._pick(ops)(x, other)

    def _unary(self, x: Tensor) -> Tensor | None:
        # Two in a row could cancel, or leave nothing of their input.
        if len(x.op.inputs) == 1:
            return None
        return self._pick([tf.tanh, tf.sigmoid, tf.nn.relu, tf.abs, tf.negative])(x)

    def _product(self, x: Tensor) -> Tensor | None:
        rows, columns = x.shape
        most = min(12, MOST_ELEMENTS // max(rows, columns))
        if most < 2 or columns < 2:
            return None
        return tf.matmul(x, weights(self._rng, columns, int(self._rng.integers(2, most + 1))))

    def _reshape(self, x: Tensor) -> Tensor | None:
        size = x.shape.num_elements()
        rows = [n for n in range(2, size) if size % n == 0 and n != x.shape[0]]
        if not rows or x.op.type == "Reshape":
            return None
        return tf.reshape(x, [self._pick(rows), -1])

    def _concat(self, x: Tensor) -> Tensor | None:
        axis = int(self._rng.integers(2))
        room = MOST_ELEMENTS - x.shape.num_elements()
        fitting = [
            y
            for y in self._earlier
            if y.shape[1 - axis] == x.shape[1 - axis] and y.shape.num_elements() <= room
        ]
        return tf.concat([x, self._pick(fitting)], axis) if fitting else None

    def _slice(self, x: Tensor) -> Tensor | None:
        axis = int(self._rng.integers(2))
        if x.shape[axis] < 4:
            return None
        begin, size = [0, 0], x.shape.as_list()
        size[axis] = int(self._rng.integers(size[axis] // 2, size[axis]))
        begin[axis] = int(self._rng.integers(x.shape[axis] - size[axis] + 1))
        return tf.slice(x, begin, size)

    def _reduce(self, x: Tensor) -> Tensor | None:
        if min(x.shape) < 2:
            return None
        reduce = self._pick([tf.reduce_sum, tf.reduce_mean, tf.reduce_max])
        return reduce(x, int(self._rng.integers(2)), keepdims=True)


def _broadcasts(x: Tensor, y: Tensor) -> bool:
    (a, b), (c, d) = x.shape.as_list(), y.shape.as_list()
    fits = (a == c or 1 in (a, c)) and (b == d or 1 in (b, d))
    return bool(fits and max(a, c) * max(b, d) <= MOST_ELEMENTS)
