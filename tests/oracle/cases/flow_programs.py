"""Programs with loops and branches. loops.py and functions.py each record them in their form."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf

from dtypes import ALL, CLOSE, SUMMED, f32

PROGRAMS = {}
COUNTS = (0, 1, 2, 13)
OVERLAPS = (1, 2, 10)


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def scalar(dtype=tf.int32):
    return tf.placeholder(dtype, [])


def repeat(count, body, *state, **options):
    """The state after `state = body(i, *state)` for each i below count."""
    last = tf.while_loop(
        lambda i, *_: i < count,
        lambda i, *now: [i + 1, *tf.nest.flatten(body(i, *now))],
        [0, *state],
        **options,
    )
    return last[1] if len(state) == 1 else last[1:]


def after(effect, value):
    with tf.control_dependencies([effect]):
        return tf.identity(value)


def variable_kinds():
    """A function cannot assign to a reference variable."""
    return (True,) if tf.control_flow_v2_enabled() else (True, False)


def for_counts(c, label, results, n, feeds=None, tolerance=CLOSE):
    for count in COUNTS:
        c.step(f"{label}/{count}", results, {n: count} | (feeds or {}), tolerance)


@program
def counting(c):
    n = scalar()
    for overlap in OVERLAPS:
        total = repeat(n, lambda i, total: total + i * i, 0, parallel_iterations=overlap)
        for_counts(c, f"squares/overlap_{overlap}", total, n)
        c.step("long", total, {n: 3000})
    c.step("negative_count", total, {n: -3})
    c.step("nothing_fed", repeat(5, lambda i, x: x * 2, 1))


@program
def every_type_goes_round(c):
    n = scalar()
    for dtype in ALL:
        a, b = tf.placeholder(dtype), tf.placeholder(dtype)
        feeds = {a: c.array(dtype, c.shape()), b: c.array(dtype, c.shape())}
        swapped = repeat(n, lambda i, a, b: (b, a), a, b)
        for count in (2, 3):
            c.step(f"swap/{dtype.name}/{count}", swapped, feeds | {n: count})


@program
def unchanged_and_replaced_variables(c):
    n, x, y = scalar(), scalar(tf.float32), scalar(tf.float32)

    def body(i, kept, chained, copied, captured, constant, total):
        return kept, tf.identity(tf.identity(chained)), kept, y, tf.constant(7.0), total + chained

    results = repeat(n, body, x, x + 1, 0.0, 0.0, 0.0, 0.0)
    for_counts(c, "all", results, n, {x: 2, y: 5})
    c.step("one", results[0], {n: 3, x: 2, y: 5})
    never = tf.while_loop(lambda x: tf.constant(False), lambda x: x + 1, [x])
    c.step("constant_condition", never, {x: 2})
    outside = tf.while_loop(lambda x: y > 9, lambda x: x, [x])
    c.step("invariant_condition", outside, {x: 2, y: 5})


@program
def collatz(c):
    start = scalar(tf.int64)

    def body(value, steps):
        halves = tf.equal(value % 2, 0)
        return tf.cond(halves, lambda: value // 2, lambda: 3 * value + 1), steps + 1

    steps = tf.while_loop(lambda value, _: value > 1, body, [start, 0])[1]
    for value in (1, 2, 6, 27):
        c.step(f"steps/{value}", steps, {start: value})


@program
def nested(c):
    n, m, scale = scalar(), scalar(), scalar()
    for outer, inner in ((1, 1), (10, 1), (2, 10)):

        def row(i, total, inner=inner):
            def cell(j, total):
                return repeat(m, lambda k, total: total * 3 % 1009 + j * scale + k, total)

            return repeat(i, cell, total, parallel_iterations=inner) + 1

        total = repeat(n, row, 0, parallel_iterations=outer)
        for counts in ((0, 2), (1, 2), (5, 0), (6, 3)):
            c.step(f"triangle/{counts}", total, {n: counts[0], m: counts[1], scale: 7})
    # The inner loop takes nothing that the outer one changes.
    same = repeat(n, lambda i, total: total + repeat(m, lambda j, x: x + scale, scale), 0)
    for_counts(c, "invariant_inner_loop", same, n, {m: 3, scale: 2})
    tested = tf.while_loop(lambda i: repeat(i, lambda j, x: x + j, 0) < n, lambda i: i + 1, [0])
    for_counts(c, "loop_in_condition", tested, n)
    second = repeat(repeat(n, lambda i, x: x + 2, 0), lambda i, x: x + i, 0)
    for_counts(c, "one_after_another", second, n)


@program
def changing_shapes(c):
    n, x = scalar(), tf.placeholder(tf.float32, [1, 2])
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 2])]
    grown = repeat(n, lambda i, a: tf.concat([a, a[-1:] * 2], 0), x, shape_invariants=shapes)
    for_counts(c, "grows", [grown, tf.shape(grown), tf.size(grown)], n, {x: [[1, -2]]})

    def sized(i, a, sizes):
        return tf.concat([a, a], 0), sizes * 10 + tf.shape(a)[0]

    measured = repeat(3, sized, tf.ones([1, 2]), 0, shape_invariants=[*shapes, shapes[0]])
    c.step("shape_is_read_inside", measured)
    shapes = [tf.TensorShape([]), tf.TensorShape(None)]
    deeper = repeat(n, lambda i, a: tf.expand_dims(a, 0), x, shape_invariants=shapes)
    for count in (0, 3):
        c.step("rank_grows", [deeper, tf.rank(deeper)], {n: count, x: [[1, -2]]})
    values = tf.placeholder(tf.int32, [None])
    rest = tf.while_loop(lambda v: tf.reduce_sum(v) > 5, lambda v: v[1:], [values])
    for fed in ([], [9], [4, 3, 2, 1]):
        c.step("shrinks", rest, {values: fed})


@program
def maximum_iterations(c):
    limit, x = scalar(), scalar(tf.float32)
    doubled = tf.while_loop(lambda x: x < 100, lambda x: x * 2, [x], maximum_iterations=limit)
    for_counts(c, "fed", doubled, limit, {x: 1})
    endless = tf.while_loop(lambda x: True, lambda x: x + 1, [x], maximum_iterations=4)
    c.step("constant", endless, {x: 1})


@program
def captures(c):
    n, x = scalar(), tf.placeholder(tf.float32, [3])
    constant, computed = tf.constant([1.0, 2.0, 3.0]), tf.sin(x)
    reference, resource = (tf.Variable([0.5, -0.5, 0.25], use_resource=r) for r in (False, True))

    def body(i, a):
        return a * reference + resource * computed + constant + tf.gather(resource, i % 3)

    result = repeat(n, body, x)
    feeds = {x: c.array(tf.float32, [3])}
    c.step("uninitialised", result, feeds | {n: 2}, fails=True)
    c.step("initialise", tf.global_variables_initializer())
    for_counts(c, "captures", result, n, feeds, SUMMED)
    c.step("assign", [reference.assign([0.1, 0.2, 0.3]).op, resource.assign([1, 1, 1]).op])
    c.step("sees_new_values", result, feeds | {n: 3}, SUMMED)
    c.step("captured_tensor_is_fed", result, feeds | {n: 3, computed: [1, 2, 3]}, SUMMED)


@program
def side_effects(c):
    n = scalar()
    for use_resource, overlap in itertools.product(variable_kinds(), OVERLAPS):
        state = tf.Variable(1, use_resource=use_resource)

        def body(i, state=state):
            # Neither a lost update nor one out of order gives the same answer.
            with tf.control_dependencies([i]):
                update = state.assign(state.read_value() * 3 % 1009 + i)
            return after(update, i + 1)

        count = tf.while_loop(lambda i: i < n, body, [0], parallel_iterations=overlap)
        with tf.control_dependencies([count]):
            last = state.read_value()
        c.step("initialise", state.initializer)
        for_counts(c, f"ordered/{use_resource}/{overlap}", [count, last], n)
        c.step("as_a_target", count.op, {n: 3})
        c.step("read", state.value())


@program
def effects_in_branches(c):
    n, flag = scalar(), scalar(tf.bool)
    for use_resource in variable_kinds():
        odd, runs = (tf.Variable(0, use_resource=use_resource) for _ in range(2))

        def body(i, odd=odd):
            return tf.cond(i % 2 > 0, lambda: after(odd.assign_add(i), i + 1), lambda: i + 1)

        def counted(runs=runs):
            return repeat(n, lambda i, x: after(runs.assign_add(1), x + i), 0)

        in_loop = tf.while_loop(lambda i: i < n, body, [0])
        in_branch = tf.cond(flag, counted, lambda: -n)
        c.step("initialise", [odd.initializer, runs.initializer])
        for count, taken in itertools.product((0, 5), (False, True)):
            c.step("cond_in_loop", in_loop, {n: count})
            c.step(f"loop_in_cond/{taken}", in_branch, {n: count, flag: taken})
            c.step("read", [odd.value(), runs.value()])


@program
def alternating_nests(c):
    n, flag = scalar(), scalar(tf.bool)

    def inner(i, x):
        return repeat(i, lambda j, y: tf.cond(j > 1, lambda: y + j, lambda: y * 2), x)

    def outer():
        return repeat(n, lambda i, x: tf.cond(i % 3 > 0, lambda: inner(i, x), lambda: x + 1), 0)

    result = tf.cond(flag, outer, lambda: repeat(n, lambda i, x: x - i, 0))
    # Nothing that changes reaches this cond.
    fixed = repeat(n, lambda i, x: x + tf.cond(flag, lambda: n, lambda: tf.constant(-1)), 0)
    for taken in (False, True):
        for_counts(c, f"nests/{taken}", [result, fixed], n, {flag: taken})


@program
def random_streams(c):
    n = scalar()

    def body(i, total):
        with tf.control_dependencies([total]):
            return total * 0.5 + tf.random_uniform([3], seed=5)

    drawn = repeat(n, body, tf.zeros([3]), parallel_iterations=1)
    for_counts(c, "stateful", drawn, n)
    keyed = repeat(n, lambda i, x: x + tf.random.stateless_normal([2], [i, 3]), tf.zeros([2]))
    for_counts(c, "stateless", keyed, n, tolerance=SUMMED)


@program
def strings(c):
    n, words = scalar(), tf.placeholder(tf.string, [None])
    rotated = repeat(n, lambda i, w: tf.concat([w[1:], w[:1]], 0), words)
    found = tf.while_loop(lambda i: tf.not_equal(words[i], "stop"), lambda i: i + 1, [0])
    feeds = {words: np.array([b"", b"x" * 50, b"stop", b"\xff"], object)}
    for_counts(c, "rotate", [rotated, found], n, feeds)
    c.step("runs_off_the_end", found, {words: np.array([b"go"], object)}, fails=True)


@program
def errors_inside(c):
    n, bad = scalar(), scalar()
    table = tf.constant([3, 1, 4, 1, 5, 9, 2, 6])

    def asserted(i, x):
        return after(tf.Assert(tf.not_equal(i, bad), ["iteration", i]), x + i)

    loops = {
        "assertion": repeat(n, asserted, 0),
        "division": repeat(n, lambda i, x: x + 100 // (i - bad), 0),
        "nested": repeat(2, lambda j, x: repeat(n, asserted, x), 0),
        "condition": tf.while_loop(lambda i: i < n + 0 // (i - bad), lambda i: i + 1, [0]),
        "numerics": repeat(
            n, lambda i, x: tf.check_numerics(1 / tf.cast(i - bad, tf.float32), "x") + x, 0.0
        ),
    }
    for name, result in loops.items():
        for iteration in (0, 4):
            c.step(f"{name}/fails/{iteration}", result, {n: 30, bad: iteration}, fails=True)
        c.step(f"{name}/stops_before", result, {n: 4, bad: 5}, SUMMED)
    indexed = repeat(n, lambda i, x: x + tf.gather(table, i), 0)
    c.step("index/fails", indexed, {n: 9}, fails=True)
    c.step("index/stops_before", indexed, {n: 8})


@program
def many_way_choices(c):
    index, x = scalar(), tf.placeholder(tf.float32, [2])
    branches = [lambda: (x + 1, 0), lambda: (x * x, 1), lambda: (tf.ones([2]), index)]
    tests = [(index < 0, branches[0]), (index < 2, branches[1])]
    choices = {
        "switch_case": tf.switch_case(index, branches),
        "with_default": tf.switch_case(index, branches, lambda: (-x, -1)),
        "one_branch": tf.switch_case(index, branches[:1]),
        "first_true": tf.case(tests, branches[2]),
        "in_loop": repeat(
            5, lambda i, y: tf.switch_case(i - index, [lambda: y + x, lambda: y * 2, lambda: -y]), x
        ),
    }
    for (name, results), value in itertools.product(choices.items(), (-1, 0, 1, 2, 3, 99)):
        c.step(f"{name}/{value}", results, {index: value, x: [2, -3]})
    exclusive = tf.case(tests, branches[2], exclusive=True)
    c.step("exclusive/one_true", exclusive, {index: 1, x: [2, -3]})
    c.step("exclusive/two_true", exclusive, {index: -1, x: [2, -3]}, fails=True)

    counts = tf.Variable([0, 0, 0], use_resource=True)
    adders = [lambda k=k: after(counts.assign_add(tf.one_hot(k, 3, 1, 0)), k) for k in range(3)]
    counted = tf.switch_case(index, [*adders, lambda: tf.constant(-1)])
    c.step("initialise", counts.initializer)
    for value in (1, 3, 0, -5, 1, 2):
        c.step(f"effects/{value}", counted, {index: value})
        c.step("read", counts.value())


@program
def over_elements(c):
    rows = tf.placeholder(tf.float32, [None, 3])
    start = tf.constant([1.0, 0.0, -1.0])

    def blend(state, row):
        return state * 0.5 + row

    results = {
        "scan": tf.scan(blend, rows, start),
        "scan_reversed": tf.scan(blend, rows, start, reverse=True),
        "scan_pair": tf.scan(lambda s, r: (s[1], s[0] + r), rows, (start, start)),
        "map": tf.map_fn(lambda row: row * tf.reduce_max(row), rows, parallel_iterations=2),
        "map_to_int": tf.map_fn(tf.argmax, rows, fn_output_signature=tf.int64),
        "map_of_scan": tf.map_fn(lambda row: tf.scan(tf.add, row), rows),
        "foldl": tf.foldl(blend, rows, start),
        "foldr": tf.foldr(blend, rows, start),
    }
    for (name, result), count in itertools.product(results.items(), (0, 1, 12)):
        c.step(f"{name}/{count}", result, {rows: c.array(tf.float32, [count, 3])}, SUMMED)


@program
def tensor_arrays(c):
    n = scalar()

    def fibonacci(i, array):
        return array.write(i + 2, array.read(i) + array.read(i + 1))

    def fill(array, body):
        return tf.while_loop(lambda i, _: i < n, lambda i, a: (i + 1, body(i, a)), [0, array])[1]

    array = tf.TensorArray(tf.int64, 2, dynamic_size=True, clear_after_read=False)
    array = fill(array.write(0, np.int64(0)).write(1, np.int64(1)), fibonacci)
    for_counts(c, "grows", [array.stack(), array.size()], n)
    ragged = tf.TensorArray(tf.int32, n + 1, infer_shape=False).write(0, [-1])
    ragged = fill(ragged, lambda i, array: array.write(i + 1, tf.range(i)))
    for_counts(c, "ragged", ragged.concat(), n)
    words = fill(tf.TensorArray(tf.string, n, element_shape=[]), lambda i, a: a.write(i, "word"))
    for_counts(c, "strings", words.stack(), n)
    short = fill(tf.TensorArray(tf.float32, 3), lambda i, array: array.write(i, f32(1)))
    c.step("past_the_end", short.stack(), {n: 4}, fails=True)
    c.step("to_the_end", short.stack(), {n: 3})


@program
def critical_section(c):
    n, limit = scalar(), scalar()
    section, total = tf.CriticalSection(), tf.Variable(0, use_resource=True)

    def add(amount):
        # Without the lock, two of these could read the same value.
        value = total.read_value() + amount
        return after(total.assign(after(tf.Assert(amount < limit, [amount]), value)), amount)

    side_by_side = tf.add_n([section.execute(lambda k=k: add(k)) for k in range(1, 7)])
    looped = repeat(n, lambda i, x: x + section.execute(lambda: add(i)), 0)
    c.step("initialise", total.initializer)
    c.step("side_by_side", side_by_side, {limit: 99})
    c.step("read", total.value())
    for_counts(c, "in_loop", looped, n, {limit: 99})
    c.step("read", total.value())
    c.step("fails_inside", looped, {n: 1, limit: 0}, fails=True)
    c.step("lock_was_freed", side_by_side, {limit: 99})
    c.step("read", total.value())
