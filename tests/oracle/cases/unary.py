"""Elementwise ops of one argument, and casts."""

import numpy as np
import tensorflow.compat.v1 as tf

from dtypes import ALL, CLOSE, COMPLEXES, EXACT, FLOATS, SUMMED, dtypes_of, i32, ones, typed
from harness import case, cases
from sampling import special_values

ANY, POSITIVE, UNIT = (None, None), (0.05, 20), (-0.95, 0.95)

# op: (domain, tolerance)
OPS = {
    **dict.fromkeys(("Abs", "Neg", "Floor", "Ceil", "Round", "Rint"), (ANY, EXACT)),
    **dict.fromkeys(("IsNan", "IsInf", "IsFinite", "Invert", "Relu", "Conj"), (ANY, EXACT)),
    **dict.fromkeys(("Sign", "Square", "Reciprocal", "Inv", "Exp", "Expm1"), (ANY, CLOSE)),
    **dict.fromkeys(("Sin", "Cos", "Tan", "Atan", "Sinh", "Cosh", "Tanh", "Asinh"), (ANY, CLOSE)),
    **dict.fromkeys(("Erf", "Erfc", "Sigmoid", "Softplus", "Softsign", "LeakyRelu"), (ANY, CLOSE)),
    **dict.fromkeys(("Sqrt", "Rsqrt", "Log"), (POSITIVE, CLOSE)),
    **dict.fromkeys(("Asin", "Acos", "Atanh"), (UNIT, CLOSE)),
    **dict.fromkeys(("Elu", "Selu"), (ANY, SUMMED)),
    **dict.fromkeys(("Lgamma", "Digamma"), ((0.2, 8), SUMMED)),
    "Relu6": ((-9, 9), EXACT),
    "Log1p": ((-0.9, 9), CLOSE),
    "Acosh": ((1.1, 20), CLOSE),
}
ACTIVATIONS = ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign")
LARGE = ("Neg", "Exp", "Tanh", "Relu", "IsNan")
COMPLEX_PARTS = {"Real": EXACT, "Imag": EXACT, "Angle": CLOSE, "ComplexAbs": CLOSE}


def arguments(c, op, values):
    name = "features" if op in ACTIVATIONS else "input" if op == "Conj" else "x"
    slope = {"alpha": c.node.pick(0.2, 0.01, 1.5, -0.5)} if op == "LeakyRelu" else {}
    return {name: values, **slope}


def draw_of(op):
    return lambda c, dtype: arguments(c, op, c.array(dtype, c.shape(0, 6), *OPS[op][0]))


DRAWS = {op: draw_of(op) for op in OPS}


@cases(OPS)
def op(c, name):
    tolerance = OPS[name][1]
    c.sweep(name, DRAWS[name], tolerance, extra=1, large=name in LARGE)
    for dtype in dtypes_of(name):
        if not dtype.is_complex:
            # TensorFlow's exp(x) - 1 loses tiny arguments, which is not a loss to copy.
            values = special_values(dtype, extremes=name not in ("Elu", "Selu"))
            sample = arguments(c, name, values)
            # Relative error only: a bound scaled to the huge answers would pass anything.
            c.check(name, sample, f"{dtype.name}/special", CLOSE if tolerance.factor else EXACT)


@case
def logical_not(c):
    c.sweep("LogicalNot", lambda c, dtype: {"x": c.array(dtype, c.shape())}, dtypes=[tf.bool])


@cases(COMPLEX_PARTS)
def part(c, op):
    name = "x" if op == "ComplexAbs" else "input"
    edges = [0, 1, -1, 1j, -1j, complex(-1, -0.0), 3e30 + 4e30j, 3e-30 - 4e-30j]
    for dtype in COMPLEXES:
        values = [c.array(dtype, c.shape()) for _ in range(3)] + [typed(edges, dtype)]
        samples = [{name: each, "Tout": dtype.real_dtype} for each in values]
        c.check(op, samples, dtype.name, COMPLEX_PARTS[op])


@case
def complex_zero(c):
    for dtype in COMPLEXES:
        for op in ("Sign", "Sqrt", "Square", "Exp"):
            c.check(op, {"x": typed([0, -4, 3 - 4j, 2j], dtype)}, dtype.name, CLOSE)


def castable(c, source, target):
    """Values whose cast is defined: a float must fit in the integer type that it becomes."""
    if source.is_integer:
        values = [c.array(source, [20]), special_values(source)]
    elif target.is_integer:
        values = [c.array(source, [30], 0 if target.is_unsigned else -120, 120)]
    elif source.is_floating:
        values = [c.array(source, [20]), special_values(source)]
    else:
        values = [c.array(source, [20]), typed([0, 1], source)]
    return np.concatenate(values)


CAST_TYPES = {dtype.name: dtype for dtype in ALL if dtype != tf.string}


@cases(CAST_TYPES)
def cast_from(c, name):
    source = CAST_TYPES[name]
    for target in CAST_TYPES.values():
        c.check("Cast", {"x": castable(c, source, target), "DstT": target}, f"to_{target.name}")


@case
def cast_shapes(c):
    def draw(c, dtype):
        return {"x": c.array(dtype, c.shape()), "DstT": c.node.pick(*FLOATS, tf.int32)}

    c.sweep("Cast", draw, dtypes=[tf.float32], large=True)


@case
def cast_rounding(c):
    for target, ulp in ((tf.float16, 2.0**-10), (tf.bfloat16, 2.0**-7)):
        ties = 1 + ulp * np.arange(0, 4, 0.25)
        values = typed([*ties, *-ties, 65519, 65520], tf.float32)
        for truncate in (False, True):
            sample = {"x": values, "DstT": target, "Truncate": truncate}
            c.check("Cast", sample, f"to_{target.name}/truncate_{truncate}")


@case
def bitcast(c):
    numbers = [dtype for dtype in CAST_TYPES.values() if dtype != tf.bool]
    for source in numbers:
        for target in [c.pick(*numbers) for _ in range(4)]:
            inner = [target.size // source.size] if target.size > source.size else []
            raw = c.array(tf.uint8, [*c.shape(0, 3), *inner, source.size])
            # No exponent is then all zeros or all ones, whichever type reads the bytes.
            values = ((raw & 0xBF) | 0x20).view(source.as_numpy_dtype)[..., 0]
            sample = {"input": values, "type": target}
            c.check("Bitcast", sample, f"{source.name}/to_{target.name}")
    c.rejects(
        "Bitcast", {"input": i32([[1, 2]]), "type": tf.int64}, width={"input": i32([[1, 2, 3]])}
    )
    c.check("Bitcast", {"input": ones(), "type": tf.int32}, "scalar")
