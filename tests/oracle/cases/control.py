"""Switch, Merge, tf.cond, control dependencies and assertions."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf

from dtypes import ALL, CLOSE, f32, i32, ones
from harness import case, cases

BOTH = (False, True)


@case
def switch_and_merge(c):
    pred = tf.placeholder(tf.bool)
    for dtype in ALL:
        data = tf.placeholder(dtype)
        outputs = tf.raw_ops.Switch(data=data, pred=pred)
        merged = list(tf.raw_ops.Merge(inputs=list(outputs)))
        for taken in BOTH:
            feeds = {data: c.array(dtype, c.shape()), pred: taken}
            c.step(f"Switch/{dtype.name}/{taken}", [outputs[taken], *merged], feeds)
    c.step("Switch/predicate_not_scalar", merged, feeds | {pred: [True, False]}, fails=True)
    c.step("Switch/after_failure", merged, feeds)


@case
def dead_tensors(c):
    x, pred = tf.placeholder(tf.float32), tf.placeholder(tf.bool)
    off, on = tf.raw_ops.Switch(data=x, pred=pred)
    downstream = tf.square(on) + x
    with tf.control_dependencies([tf.identity(on)]):
        guarded = tf.constant(7.0)
        never = tf.raw_ops.Assert(condition=False, data=[x])
    all_dead = tf.raw_ops.Merge(inputs=[downstream, guarded]).output
    three_way = list(tf.raw_ops.Merge(inputs=[downstream, on * off, -off]))
    dead, live = {x: f32(3), pred: False}, {x: f32(3), pred: True}
    for name, tensor in {"output": on, "successor": downstream, "by_control": guarded}.items():
        c.step(f"fetch_dead/{name}", tensor, dead, fails=True)
        c.step(f"fetch_live/{name}", tensor, live)
    c.step("fetch_dead/merge_of_dead", all_dead, dead, fails=True)
    c.step("dead_target_is_skipped", [never, off], dead)
    c.step("live_target_runs", never, live, fails=True)
    c.step("Merge/last_input", three_way, dead)
    c.step("Merge/first_input", three_way, live)
    c.step("feed_revives_a_branch", downstream, dead | {on: f32(2)})


@case
def ref_switch(c):
    variable = tf.Variable([1.0, 2.0])
    pred = tf.placeholder(tf.bool)
    off, on = tf.raw_ops.RefSwitch(data=variable._ref(), pred=pred)
    branches = [tf.assign_add(off, [1.0, 1.0]), tf.assign_sub(on, [10.0, 20.0])]
    merged = list(tf.raw_ops.Merge(inputs=branches))
    c.step("initialise", variable.initializer)
    for taken in (False, True, False):
        c.step(f"RefSwitch/{taken}", merged, {pred: taken})
        c.step("read", variable.value())


@case
def nested_cond(c):
    x = tf.placeholder(tf.float32, [None])
    flags = [tf.placeholder(tf.bool, []) for _ in range(3)]

    def branch(value, depth):
        if depth == len(flags):
            return value, tf.constant(c.int(0, 99))
        return tf.cond(
            flags[depth],
            lambda: branch(value * x, depth + 1),
            lambda: branch(value - float(depth), depth + 1),
        )

    value, leaf = branch(x, 0)
    results = [value, leaf, *tf.gradients(value, x)]
    for choices in itertools.product(BOTH, repeat=len(flags)):
        feeds = dict(zip(flags, choices, strict=True)) | {x: c.array(tf.float32, [3], 3, 4)}
        c.step("cond/nested", results, feeds, CLOSE)


@case
def cond_guards_a_failure(c):
    x, y = tf.placeholder(tf.int32, []), tf.placeholder(tf.int32, [])
    quotient = tf.cond(tf.not_equal(y, 0), lambda: x // y, lambda: tf.constant(-1))
    sign = tf.case([(x < 0, lambda: -1), (x > 0, lambda: 1)], lambda: 0, exclusive=True)
    for values in ((7, 2), (-7, 0), (0, 3)):
        c.step("cond/guarded_division", [quotient, sign], dict(zip((x, y), values, strict=True)))


@cases(("reference", "resource"))
def side_effects(c, kind):
    hits, misses = (tf.Variable(0, use_resource=kind == "resource") for _ in range(2))
    pred = tf.placeholder(tf.bool, [])
    counted = tf.cond(
        pred,
        lambda: tf.identity(tf.assign_add(hits, 1)),
        lambda: tf.identity(tf.assign_add(misses, 10)),
    )
    grouped = tf.cond(pred, lambda: tf.group(tf.assign_add(hits, 100)), tf.no_op)
    # An op made outside a branch runs whichever branch is taken.
    outside = tf.assign_add(misses, 1000)
    leaky = tf.cond(pred, lambda: tf.identity(outside), lambda: tf.constant(0))
    c.step("initialise", tf.global_variables_initializer())
    for name, result in {"counted": counted, "grouped": grouped, "outside": leaky}.items():
        for taken in (True, False, True):
            c.step(f"cond/{name}/{taken}", result, {pred: taken})
            c.step("read", [hits.value(), misses.value()])


@cases(("reference", "resource"))
def dependencies(c, kind):
    variable = tf.Variable(1, use_resource=kind == "resource")
    last = tf.no_op()
    for amount in range(1, 6):
        with tf.control_dependencies([last]):
            last = tf.assign(variable, variable.read_value() * 3 + amount)
    with tf.control_dependencies([last]):
        after = variable.read_value()
        with tf.control_dependencies(None):
            free = tf.constant(5) + 1
    gate = tf.placeholder(tf.float32)
    with tf.control_dependencies([gate]):
        gated = tf.constant(1)
    c.step("initialise", variable.initializer)
    c.step("ordered_writes", after)
    c.step("cleared_scope", free)
    c.step("ordered_writes_again", after)
    c.step("control_input_misses_its_feed", gated, fails=True)
    c.step("control_input_is_fed", gated, {gate: f32(0)})


@case
def raw_assert(c):
    data = [np.array(b"message", object), f32([1, 2, 3, 4]), i32([[1], [2]])]
    good = {"condition": np.array(True), "data": data, "summarize": 2}
    c.rejects(
        "Assert",
        good,
        false={"condition": np.array(False)},
        not_scalar={"condition": np.array([True, True])},
    )


def against(assertion, other):
    return lambda x: assertion(x, other, message="compared", summarize=2)


# name: (assertion, a value that passes, a value that fails)
ASSERTIONS = {
    "positive": (tf.assert_positive, [1, 2], [1, 0]),
    "negative": (tf.assert_negative, [-1, -2], [-1, 0]),
    "non_negative": (tf.assert_non_negative, [0, 2], [1, -1]),
    "non_positive": (tf.assert_non_positive, [0, -2], [-1, 1]),
    "equal": (against(tf.assert_equal, 2.0), [2, 2], [2, 3]),
    "none_equal": (against(tf.assert_none_equal, 2.0), [1, 3], [1, 2]),
    "less": (against(tf.assert_less, 2.0), [0, 1], [1, 2]),
    "less_equal": (against(tf.assert_less_equal, 2.0), [1, 2], [1, np.nan]),
    "greater": (against(tf.assert_greater, 2.0), [3, 4], [3, 2]),
    "greater_equal": (against(tf.assert_greater_equal, 2.0), [2, 3], [2, 1]),
    "near": (against(tf.assert_near, 2.0), [2, 2.0000002], [2, 2.1]),
    "rank": (lambda x: tf.assert_rank(x, 1), [1], [[1]]),
    "rank_at_least": (lambda x: tf.assert_rank_at_least(x, 1), [[1]], 1),
    "rank_in": (lambda x: tf.assert_rank_in(x, [0, 1]), 1, [[1]]),
    "shapes": (lambda x: tf.debugging.assert_shapes([(x, ["N"]), (-x, ["N"])]), [1], [[1]]),
    "finite": (lambda x: tf.verify_tensor_all_finite(x, "finite"), [1], [np.inf]),
    "custom": (lambda x: tf.Assert(tf.reduce_sum(x) < 5, ["sum", x]), [1, 2], [3, 4]),
}


@cases(ASSERTIONS)
def asserts(c, name):
    assertion, passing, failing = ASSERTIONS[name]
    x = tf.placeholder(tf.float32)
    with tf.control_dependencies([assertion(x)]):
        checked = tf.identity(x)
    c.step(f"{name}/fails", checked, {x: failing}, fails=True)
    c.step(f"{name}/passes", checked, {x: passing})
    c.step(f"{name}/empty", checked, {x: ones(0)})
