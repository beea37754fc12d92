"""Constants, placeholders, ops that pass a value on, feeding and pruning."""

import math

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

from dtypes import ALL, CLOSE, dtypes_of, f32, i32, ones, typed
from harness import case, cases
from sampling import special_values

VALUE_FIELDS = {
    tf.float32: "float_val",
    tf.float64: "double_val",
    tf.float16: "half_val",
    tf.bfloat16: "half_val",
    tf.int64: "int64_val",
    tf.uint32: "uint32_val",
    tf.uint64: "uint64_val",
    tf.complex64: "scomplex_val",
    tf.complex128: "dcomplex_val",
    tf.bool: "bool_val",
    tf.string: "string_val",
}


def const(dtype, shape, **fields):
    """A Const encoded exactly as told; tf.constant would choose for itself."""
    enum = dtype.as_datatype_enum
    proto = TensorProto(dtype=enum, tensor_shape=tf.TensorShape(shape).as_proto(), **fields)
    attrs = {"dtype": tf.AttrValue(type=enum), "value": tf.AttrValue(tensor=proto)}
    return tf.get_default_graph().create_op("Const", [], [dtype], attrs=attrs).outputs[0]


def listed(dtype, values):
    field = VALUE_FIELDS.get(dtype, "int_val")
    if field == "half_val":
        values = values.view(np.uint16)
    elif dtype.is_complex:
        values = values.view(dtype.real_dtype.as_numpy_dtype)
    return {field: values.tolist()}


@cases([dtype.name for dtype in ALL])
def constants(c, name):
    dtype = tf.as_dtype(name)
    for shape in ([], [0, 3], [7], c.shape(2, 4, empty=False)):
        size = math.prod(shape)
        values = c.array(dtype, [size])
        # A short list repeats its last value, and an empty one means zeros.
        for count in sorted({size, size // 2, min(size, 1), 0}):
            tensor = const(dtype, shape, **listed(dtype, values[:count]))
            c.step(f"Const/{name}/{count}_of_{size}_listed", tensor)
        if dtype != tf.string:
            c.step(f"Const/{name}/content", const(dtype, shape, tensor_content=values.tobytes()))
    if dtype.is_integer or dtype.is_floating:
        values = special_values(dtype)
        c.step(f"Const/{name}/special", const(dtype, values.shape, **listed(dtype, values)))


@cases(("Identity", "Snapshot", "StopGradient", "PreventGradient"))
def forward(c, op):
    c.sweep(op, lambda c, dtype: {"input": c.array(dtype, c.shape(0, 6))}, extra=0)


@case
def identity_n(c):
    for count in (1, 3, len(ALL)):
        c.check("IdentityN", {"input": [c.array(dtype, c.shape()) for dtype in ALL[-count:]]})


@case
def ensure_shape(c):
    def draw(c, dtype):
        shape = c.node.shape()
        promised = [None if c.node.coin(0.3) else dim for dim in shape]
        return {"input": c.array(dtype, shape), "shape": promised}

    c.sweep("EnsureShape", draw)
    good = {"input": ones(2, 3), "shape": [None, 3]}
    c.rejects("EnsureShape", good, size={"input": ones(2, 4)}, rank={"input": ones(3)})


@case
def check_numerics(c):
    c.sweep("CheckNumerics", lambda c, dtype: {"tensor": c.array(dtype, c.shape()), "message": "m"})
    for dtype in dtypes_of("CheckNumerics"):
        mistakes = {name: {"tensor": typed([1, float(name)], dtype)} for name in ("nan", "inf")}
        c.rejects("CheckNumerics", {"tensor": typed([1, 2], dtype), "message": "m"}, **mistakes)


@case
def placeholders(c):
    for dtype in ALL:
        default, other = c.array(dtype, [2, 3]), c.array(dtype, [4, 3])
        fed = c.placeholder(other)
        optional = tf.placeholder_with_default(default, c.pick(None, [None, 3]))
        c.step(f"Placeholder/{dtype.name}/fetched_as_fed", fed, {fed: other})
        c.step(f"Placeholder/{dtype.name}/missing", tf.identity(fed), fails=True)
        c.step(f"PlaceholderWithDefault/{dtype.name}/default", optional)
        c.step(f"PlaceholderWithDefault/{dtype.name}/fed", tf.identity(optional), {optional: other})


@case
def feeding(c):
    x, y = tf.placeholder(tf.float32, name="x"), tf.placeholder(tf.float32, name="y")
    scale = tf.constant(2.0)
    scaled = x * scale
    total = scaled + y
    first, second = tf.split(total, 2)
    product = first * second
    both = {x: f32([1, 2]), y: f32([3, 4])}
    c.step("everything", [scaled, total, product], both)
    c.step("missing_one_feed", product, {x: f32([1, 2])}, fails=True)
    c.step("only_what_is_needed", scaled, {x: f32([1, 2])})
    c.step("unused_feed", scaled, both)
    c.step("intermediate", product, {total: f32([5, 6, 7, 8])})
    c.step("intermediate_overrides_its_inputs", product, both | {scaled: f32([0, 1])})
    c.step("constant", total, both | {scale: f32(-1)})
    c.step("constant_is_restored", total, both)
    c.step("one_of_two_outputs", [product, second], both | {first: f32([10])})
    c.step("fed_and_fetched", [total, product], {total: f32([5, 6])})
    c.step("fetched_twice", [total, scaled, total], both)
    c.step("target_and_fetch", [product.op, scaled], both)
    c.step("only_a_target", product.op, both)
    c.step("target_misses_a_feed", product.op, fails=True)
    c.step("NoOp", tf.no_op())


@case
def shared_inputs(c):
    """A kernel that works in place must not spoil a value that something else still reads."""
    x = tf.placeholder(tf.float32)
    base = x + 1
    view = tf.reshape(base, [-1])
    results = [-base, base * base, tf.nn.relu(view), tf.exp(tf.identity(base)), base, view[1:], x]
    table = tf.constant(c.array(tf.float32, [5]))
    for _ in range(2):
        c.step("fan_out", results, {x: c.array(tf.float32, [4, 5])}, CLOSE)
        c.step("constant_survives", -table)


@case
def wide_and_deep(c):
    x = tf.placeholder(tf.int32)
    chain = x
    for number in range(300):
        chain = chain + x if number % 2 else tf.identity(chain)
    c.step("chain", chain, {x: i32([1, -2])})
    c.step("fan_in", tf.add_n([x * factor for factor in range(100)]), {x: i32([1, -2])})


@case
def pruning(c):
    """Ops that a runtime lacks must do no harm while no step needs them."""
    text = tf.placeholder(tf.string)
    pixels = tf.image.decode_png(text)
    brightness = tf.reduce_sum(tf.cast(pixels, tf.float32))
    x = tf.placeholder(tf.float32)
    tf.strings.regex_replace(tf.strings.as_string(x), "1", "one")
    c.step("beside_unsupported_ops", x + 1, {x: f32(2)})
    c.step("fed_past_an_unsupported_op", brightness, {pixels: c.array(tf.uint8, [2, 2, 3])})
