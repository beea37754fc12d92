"""Random choices, shapes and tensors."""

import math

import numpy as np
import tensorflow.compat.v1 as tf

from dtypes import typed

LARGE_SIZE = 100_000
LARGEST_DIM_BY_RANK = (0, 40, 12, 7, 5, 4, 3)
WORDS = (b"", b"a", b"b", b"tensor", b"two words", b'"\\\n', b"\x00\xff", "é".encode(), b"x" * 40)
# Values on these grids add up without rounding, so the order of a sum does not matter.
ADDEND_GRID = {tf.float32: 2.0**-9, tf.float16: 0.5, tf.bfloat16: 1.0}


class Sampler:
    """Ranges include both ends. While `large` is set, shapes have over LARGE_SIZE elements."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.large = False

    def coin(self, chance=0.5):
        return bool(self.rng.random() < chance)

    def int(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def subset(self, count, chance=0.5):
        """Some of range(count), in any order."""
        return [int(item) for item in self.rng.permutation(count) if self.coin(chance)]

    def index_type(self):
        return self.pick(tf.int32, tf.int64)

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def either_sign(self, axes, rank):
        return [axis - rank * self.coin() for axis in axes]

    def shape(self, min_rank=0, max_rank=5, empty=True):
        if self.large:
            min_rank = max(min_rank, min(2, max_rank))
        return self.dims(self.int(min_rank, max_rank), empty)

    def dims(self, rank, empty=True):
        if self.large and rank:
            shares = self.rng.dirichlet([4] * rank)
            dims = [int(LARGE_SIZE**share) | 1 for share in shares[1:]]
            return [math.ceil(LARGE_SIZE / math.prod(dims)) | 1, *dims]
        dims = [self.int(2, LARGEST_DIM_BY_RANK[rank]) for _ in range(rank)]
        dims = [1 if self.coin(0.15) else dim for dim in dims]
        if empty and rank and self.coin(0.1):
            dims[self.axis(rank)] = 0
        return dims

    def small_shape(self, min_rank=0, max_rank=2, min_dim=1):
        """For indices and batches, whose size multiplies another tensor's."""
        return [self.int(min_dim, 3) for _ in range(self.int(min_rank, max_rank))]

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.int(0, len(shape)) :] if self.coin(0.4) else shape
        return [1 if self.coin(0.3) else dim for dim in kept]

    def broadcastable(self, count):
        shape = self.shape()
        shapes = [self.narrowed(shape) for _ in range(count)]
        if self.large or self.coin(0.3):
            shapes[self.axis(count)] = shape
        return shapes

    def array(self, dtype, shape, low=None, high=None):
        """Unless told, integers span their whole type and floats lie in [-4, 4]."""
        if dtype == tf.string:
            return np.array(np.array(WORDS, object)[self.indices(shape, len(WORDS))], object)
        if dtype == tf.bool:
            return np.array(self.rng.random(shape) < 0.5)
        if dtype.is_integer:
            low = dtype.min if low is None else max(math.ceil(low), dtype.min)
            high = dtype.max if high is None else min(math.floor(high), dtype.max)
            return np.array(self.rng.integers(low, high, shape, dtype.as_numpy_dtype, True))
        low, high = (-4, 4) if low is None else (low, high)
        values = self.rng.uniform(low, high, shape)
        if dtype.is_complex:
            values = values + 1j * self.rng.uniform(low, high, shape)
        return typed(values, dtype)

    def addends(self, dtype, shape):
        """Terms for sums and dot products."""
        if dtype.is_integer or dtype in (tf.bool, tf.string):
            return self.array(dtype, shape)
        values = self.array(tf.complex128 if dtype.is_complex else tf.float64, shape, -2, 2)
        grid = ADDEND_GRID.get(dtype.real_dtype)
        return typed(np.round(values / grid) * grid if grid else values, dtype)

    def factors(self, dtype, shape):
        """Terms for long products: floats stay in range, and 16-bit ones are never rounded."""
        if dtype.is_integer:
            return np.array(self.array(dtype, shape) | typed(1, dtype))
        signs = self.rng.choice([-1, 1], shape)
        exponents = self.rng.normal(0, 2 / math.sqrt(max(math.prod(shape), 4)), shape)
        if dtype.is_complex:
            signs = np.exp(1j * self.rng.uniform(-3, 3, shape))
        return typed(signs * 2.0 ** (np.round(exponents) if dtype.size == 2 else exponents), dtype)

    def nonzero(self, dtype, shape):
        """Divisors. Never the integer -1, by which the lowest integer has no quotient."""
        magnitudes = self.array(dtype, shape, 2 if dtype.is_integer else 0.5, 9)
        signs = self.rng.choice([1] if dtype.is_unsigned else [-1, 1], shape)
        return typed(magnitudes * typed(signs, dtype), dtype)

    def indices(self, shape, limit, dtype=tf.int32):
        return typed(self.rng.integers(0, limit, shape), dtype)

    def nd_indices(self, batch, dims, dtype, distinct=False):
        """Coordinates into `dims`, of shape batch + [len(dims)]."""
        flat = self.rng.choice(math.prod(dims), batch, replace=not distinct)
        return typed(np.stack(np.unravel_index(flat, dims), axis=-1), dtype)

    def batch_within(self, limit, min_rank=0):
        """A small shape with at most `limit` elements, for indices that must not repeat."""
        shape = self.small_shape(min_rank)
        return shape if math.prod(shape) <= limit else [limit]


def special_values(dtype, extremes=True):
    """The values at which formulas usually go wrong. `extremes` adds huge and tiny floats."""
    if dtype.is_integer:
        values = [0, 1, 2, 3, 7, 8, 31, 64, dtype.max - 1, dtype.max]
        negative = [] if dtype.is_unsigned else [-1, -2, -7, dtype.min + 1, dtype.min]
        return typed(values + negative, dtype)
    huge, tiny = (1e4, 1e-3) if dtype == tf.float16 else (1e30, 1e-30)
    sizes = [0.0, 0.5, 1, 1.5, 2, 2.5, 6, 20, np.inf, *([tiny, 200, huge] if extremes else [])]
    return typed([*sizes, *(-size for size in sizes), np.nan], dtype)
