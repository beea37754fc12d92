"""Element types, which of them TensorFlow runs for an op, and how closely answers must match."""

import functools
from dataclasses import dataclass

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import kernels, op_def_registry

INTEGERS = (tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16, tf.uint32, tf.uint64)
FLOATS = (tf.float32, tf.float64, tf.float16, tf.bfloat16)
COMPLEXES = (tf.complex64, tf.complex128)
ALL = (*FLOATS, *INTEGERS, *COMPLEXES, tf.bool, tf.string)

# Four ulps for the 16-bit types, which TensorFlow rounds after each part of a formula.
RTOL = {tf.float64: 1e-11, tf.float32: 1e-5, tf.float16: 2.0**-8, tf.bfloat16: 2.0**-5}
# TensorFlow flushes denormal results to zero, so anything below these counts as zero.
UNDERFLOW = {tf.float64: 1.2e-38, tf.float32: 1.2e-38, tf.float16: 2.0**-22, tf.bfloat16: 1.2e-38}
# Registered, but Tile and Where refuse these types when they run, and Round gives all zeros.
BROKEN_KERNELS = {"Tile": (tf.uint16,), "Where": (tf.float16,), "Round": INTEGERS}

f32 = functools.partial(np.array, dtype=np.float32)
i32 = functools.partial(np.array, dtype=np.int32)
i64 = functools.partial(np.array, dtype=np.int64)


def ones(*shape):
    return np.ones(shape, np.float32)


def typed(values, dtype):
    return np.array(values, dtype.as_numpy_dtype)


def is_inexact(dtype):
    return dtype.is_floating or dtype.is_complex


def is_narrow(dtype):
    return dtype in (tf.float16, tf.bfloat16)


@functools.cache
def dtypes_of(op, attr="T"):
    """The values of a type attribute that the op allows and that have a CPU kernel."""

    def allows(constraints, dtype):
        lists = [each.allowed_values.list.type for each in constraints if each.name == attr]
        return all(not types or dtype.as_datatype_enum in types for types in lists)

    declared = op_def_registry.get(op).attr
    if all(each.name != attr for each in declared):
        raise ValueError(f"{op} has no attribute {attr}")
    registered = kernels.get_registered_kernels_for_op(op).kernel
    on_cpu = [each for each in registered if each.device_type == "CPU" and not each.label]
    return tuple(
        dtype
        for dtype in ALL
        if dtype not in BROKEN_KERNELS.get(op, ())
        and allows(declared, dtype)
        and any(allows(each.constraint, dtype) for each in on_cpu)
    )


@dataclass(frozen=True)
class Tolerance:
    """A multiple of the usual error of the coarsest floating type that a step fetches.

    With `cancels`, an answer may be a small difference of larger terms, so its error is measured
    against the step's largest answer (at least 1) as well as against itself.
    """

    factor: float
    cancels: bool = False

    def bounds(self, expected):
        """Returns rtol and atol."""
        inexact = [array for array in expected if is_inexact(tf.as_dtype(array.dtype))]
        if not inexact or not self.factor:
            return 0.0, 0.0
        coarsest = max((tf.as_dtype(array.dtype).real_dtype for array in inexact), key=RTOL.get)
        rtol = self.factor * RTOL[coarsest]
        if not self.cancels:
            return rtol, UNDERFLOW[coarsest]
        sizes = np.concatenate([np.abs(array.astype(complex)).ravel() for array in inexact])
        return rtol, rtol * sizes[np.isfinite(sizes)].max(initial=1.0)


EXACT = Tolerance(0)
CLOSE = Tolerance(1)
SUMMED = Tolerance(1, cancels=True)
