"""Calls, and loops and branches in TensorFlow 2's form: If, Case and While, with functions."""

import functools
import itertools

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.framework.function import Defun

from cases.flow_gradients import CELLS, FORMULAS, check_gradients, derivatives, train_recurrent
from cases.flow_programs import PROGRAMS, after, for_counts, repeat, scalar
from cases.models import TRAINED
from dtypes import ALL, CLOSE, typed
from harness import case, cases

raw = tf.raw_ops
traced = functools.partial(tf.function, autograph=False)
INT = tf.TensorSpec([], tf.int32)
BOTH = (False, True)


def functional(build):
    """Builds a case with control flow v2 on."""

    @functools.wraps(build)
    def wrapper(*arguments):
        tf.enable_control_flow_v2()
        try:
            build(*arguments)
        finally:
            tf.disable_control_flow_v2()

    return wrapper


def concrete(function, *specs):
    result = traced(function).get_concrete_function(*specs)
    result.add_to_graph(tf.get_default_graph())
    return result


@cases(PROGRAMS)
@functional
def run(c, name):
    PROGRAMS[name](c)


@cases(FORMULAS)
@functional
def gradient(c, name):
    check_gradients(c, FORMULAS[name], second_order=True)


@cases(FORMULAS)
@functional
def gradient_of_call(c, name):
    check_gradients(c, traced(FORMULAS[name]), second_order=False)


@cases(FORMULAS)
@functional
def tape_in_call(c, name):
    n, x = scalar(), tf.placeholder(tf.float32, [3])
    w = tf.Variable(c.array(tf.float32, [3], -1, 1), use_resource=True)

    @traced
    def descend(x, n):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(tf.sin(FORMULAS[name](x, w, n)))
        slopes = [tf.convert_to_tensor(each) for each in tape.gradient(loss, [x, w])]
        w.assign_sub(0.1 * slopes[1])
        return loss, *slopes

    results = descend(x, n)
    c.step("initialise", w.initializer)
    for count in (0, 1, 2, 5):
        c.step(f"descend/{count}", results, {n: count, x: c.array(tf.float32, [3], -1, 1)}, TRAINED)
    c.step("read", w.value(), tolerance=TRAINED)


@cases(CELLS)
@functional
def train(c, name):
    train_recurrent(c, name)


@case
def calls(c):
    x, y = tf.placeholder(tf.float32, [None]), scalar(tf.float32)
    square = traced(lambda a: a * a)
    norm = traced(lambda a, b: tf.sqrt(tf.reduce_sum(square(a)) + square(b)))
    several = traced(lambda a, unused: (a, a, *tf.nn.top_k(a, 2), *tf.split(a, 2), tf.constant(4)))
    feeds = {x: [3, -1, 4, 1], y: 2}
    length = norm(x, y)
    c.step("nested", [length, norm(square(x), length)], feeds, CLOSE)
    c.step("several_results", several(x, y), feeds)
    c.step("no_arguments", traced(lambda: tf.range(3))())
    c.step("result_is_fed", length + 1, {length: 5})
    c.step("error_inside", several(x, y), {x: [1], y: 2}, fails=True)
    slope = derivatives(length, [x, y])
    c.step("gradients", [slope, derivatives(slope[0][0], [x, y])], feeds, TRAINED)
    n = scalar()
    for_counts(c, "in_a_loop_of_the_first_form", repeat(n, lambda i, a: norm(x, a), y), n, feeds)
    constant = traced(lambda: tf.constant(3))
    for_counts(c, "constant_in_such_a_loop", repeat(n, lambda i, a: a + constant(), 0), n)


def named(name, function, *dtypes, **options):
    """A function of the older kind, which is called by its name, and builds the first form."""
    return Defun(*dtypes, func_name=name, **options)(function)


@case
def calls_by_name(c):
    x, n = scalar(tf.float32), scalar()
    real = tf.float32
    pair = named("Pair", lambda a, b: (a + b, a * b), real, real, out_names=["sum", "product"])
    twice = named("Twice", lambda a: pair(*pair(a, a + 1))[1], real)
    c.step("nested", [*pair(x, 3.0), twice(x)], {x: 2})

    # These functions hold Switch, Merge and Enter themselves.
    power = named("Power", lambda a, k: repeat(k, lambda i, b: b * a, a), real, tf.int32)
    size = named("Magnitude", lambda a: tf.cond(a < 0, lambda: -a, lambda: a), real)
    for_counts(c, "own_loop", [power(x, n), power(size(x - 4), n + 1)], n, {x: 2})

    slope = named("Slope", lambda a, dy: 10 * a * dy, real, real)
    custom = named("Custom", lambda a: a * a, real, grad_func=slope)
    c.step("gradient_in_the_library", tf.gradients(3 * custom(x), x), {x: 2})


@case
def effects_beside_switches(c):
    n, count = scalar(), tf.Variable(0, use_resource=True)

    @Defun(tf.int32)
    def add_if_odd(i):
        return tf.cond(i % 2 > 0, lambda: after(count.assign_add(i), i), lambda: -i)

    c.step("initialise", count.initializer)
    for result in (add_if_odd(n), repeat(n, lambda i, x: x + tf.reshape(add_if_odd(i), []), 0)):
        with tf.control_dependencies([result]):
            for_counts(c, "call", [result, count.read_value()], n)


@case
@functional
def effects_that_no_result_needs(c):
    n, flag = scalar(), scalar(tf.bool)
    state = tf.Variable(1, use_resource=True)

    def mix(amount):
        state.assign(state * 3 % 1009 + amount)
        return 0

    def loop_body(i):
        mix(i)
        tf.cond(i % 2 > 0, lambda: mix(7), lambda: 0)
        return i + 1

    def loop_test(i):
        mix(100)
        return i < n

    def until_large():
        return tf.while_loop(lambda k: state < 500, lambda k: (mix(k), k)[1], [n + 1])

    programs = {
        "in_order": lambda: (mix(n), traced(mix)(2), mix(3)),
        "if": lambda: tf.cond(flag, lambda: mix(n), lambda: 0),
        "case": lambda: tf.switch_case(n, [lambda: mix(1), lambda: 0, lambda: mix(2)]),
        "loop_body": lambda: tf.while_loop(lambda i: i < n, loop_body, [0]),
        "loop_test": lambda: tf.while_loop(loop_test, loop_body, [0]),
        "loop_on_state": until_large,
    }
    c.step("initialise", state.initializer)
    for name, effects in programs.items():
        call = traced(lambda effects=effects: (effects(), 0)[1])()
        with tf.control_dependencies([call]):
            seen = state.read_value()
        for taken in BOTH:
            for_counts(c, f"{name}/{taken}", seen, n, {flag: taken})
    checked = traced(lambda: (tf.Assert(n < 5, [n]), n)[1])()
    c.step("assertion/fails", checked, {n: 5}, fails=True)
    c.step("assertion/passes", checked, {n: 4})


@case
def around_the_call(c):
    flag, x = scalar(tf.bool), scalar()
    state, reference = tf.Variable(1, use_resource=True), tf.Variable(1)
    read = traced(lambda: state + 0)
    with tf.control_dependencies([state.assign_add(x), reference.assign_add(x)]):
        seen = [
            read(),
            raw.PartitionedCall(args=[reference], Tout=[tf.int32], f=concrete(abs, INT)),
        ]
    c.step("initialise", tf.global_variables_initializer())
    for amount in (2, 5):
        c.step("control_inputs_come_first", seen, {x: amount})

    count = traced(lambda unused: after(state.assign_add(1), 7))
    off, on = raw.Switch(data=x, pred=flag)
    with tf.control_dependencies([tf.identity(on)]):
        guarded = count(x)
    for (name, result), taken in itertools.product((("input", count(on)), ("edge", guarded)), BOTH):
        c.step(f"dead_{name}/{taken}", list(raw.Merge(inputs=[off, result])), {x: 3, flag: taken})
        c.step("read", state.value())


def predicates(dtype):
    zero, other = {tf.string: (b"", b"0"), tf.bool: (False, True)}.get(dtype, (0, 2))
    return [typed(value, dtype) for value in (zero, other, [], [zero], [[other, zero]])]


@case
def any_predicate(c):
    x = scalar()
    branches = {
        "then_branch": concrete(lambda a: a + 1, INT),
        "else_branch": concrete(lambda a: -a, INT),
    }
    for dtype in (tf.bool, tf.int32, tf.int64, tf.uint8, tf.float32, tf.float64, tf.string):
        test = tf.placeholder(dtype)
        results = [
            op(cond=test, input=[x], Tout=[tf.int32], **branches)
            for op in (raw.If, raw.StatelessIf)
        ]
        for value in predicates(dtype):
            c.step(f"If/{dtype.name}", [results, raw.ToBool(input=test)], {test: value, x: 5})
    anything = tf.placeholder(tf.float32)
    c.step("ToBool/nan", raw.ToBool(input=anything), {anything: np.nan})
    c.step("ToBool/negative_zero", raw.ToBool(input=anything), {anything: -0.0})

    down = concrete(lambda a, total: (a - 1, total + a), INT, INT)
    for name, test in {"integer": lambda a, _: a, "vector": lambda a, _: tf.range(a)}.items():
        for op in (raw.While, raw.StatelessWhile):
            results = op(input=[x, 0], cond=concrete(test, INT, INT), body=down)
            for_counts(c, f"While/{name}", results, x)


@case
def any_index(c):
    index, x = tf.placeholder(tf.int32), scalar()
    branches = [concrete(lambda a, k=k: a * 10 + k, INT) for k in range(4)]
    for op, count in itertools.product((raw.Case, raw.StatelessCase), (1, 2, 4)):
        result = op(branch_index=index, input=[x], Tout=[tf.int32], branches=branches[:count])
        for value in (-(2**31), -1, 0, 1, 2, 3, 4):
            c.step(f"Case/{count}/{value}", result, {index: value, x: 7})
    c.step("Case/vector", result, {index: [0, 1], x: 7}, fails=True)


@case
def fake_param(c):
    for dtype, shape in zip(ALL, itertools.cycle(([], [2, 3], [None, 2], None)), strict=False):
        fake = raw.FakeParam(dtype=dtype, shape=shape)
        c.step(f"FakeParam/{dtype.name}", after(fake, 1))
    flag, x = scalar(tf.bool), scalar()
    both = raw.If(
        cond=flag,
        input=[x],
        Tout=[tf.int32, tf.int32],
        then_branch=concrete(lambda a: (a + 1, a * a), INT),
        else_branch=concrete(lambda a: (a - 1, raw.FakeParam(dtype=tf.int32, shape=[])), INT),
    )
    c.step("real", both, {flag: True, x: 3})
    c.step("fake", both[0], {flag: False, x: 3})


@case
def unsupported_ops_that_nothing_needs(c):
    x = scalar(tf.float32)
    concrete(lambda a: tf.strings.as_string(a), INT)
    traced(lambda a: tf.math.zeta(a, a))(x)
    c.step("other_call", traced(lambda a: a + 1)(x), {x: 2})
    c.step("unused_node", traced(lambda a: (tf.math.zeta(a, a), a * 2)[1])(x), {x: 2})
