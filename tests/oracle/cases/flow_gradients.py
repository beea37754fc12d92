"""The gradients that TensorFlow writes for loops and branches, in whichever form is on."""

import itertools

import tensorflow.compat.v1 as tf

from cases.flow_programs import repeat, scalar, variable_kinds
from cases.models import TRAINED

WIDTH = 3


def growing(x, w, n):
    shapes = [tf.TensorShape([]), tf.TensorShape([None])]
    return repeat(
        n, lambda i, a: tf.concat([tf.sin(a), a[:2] * w[:2]], 0), x, shape_invariants=shapes
    )


def alternate(i, a, w):
    return tf.cond(i % 2 > 0, lambda: tf.sin(a * w), lambda: a * a / 2 + w)


def through_array(x, w, n):
    def body(i, array):
        return i + 1, array.write(i + 1, tf.tanh(array.read(i) * w + array.read(0)))

    array = tf.TensorArray(tf.float32, n + 1, clear_after_read=False).write(0, x)
    return tf.while_loop(lambda i, _: i < n, body, [0, array])[1].stack()


def rows(x, n):
    return tf.cast(tf.range(n + 1)[:, None], tf.float32) / 4 + x


# Each is a function of two vectors and a count.
FORMULAS = {
    "cond": lambda x, w, n: tf.cond(n > 1, lambda: tf.sin(x * w), lambda: x * x * x),
    "nested_cond": lambda x, w, n: tf.cond(n > 0, lambda: alternate(n, x, w), lambda: w * w),
    "switch_case": lambda x, w, n: tf.switch_case(
        n, [lambda: x * w * w, lambda: tf.exp(x), lambda: tf.cos(x * w)]
    ),
    "loop": lambda x, w, n: repeat(n, lambda i, a: tf.sin(a) * w + x, x),
    "serial_loop": lambda x, w, n: repeat(n, lambda i, a: a * w, x, parallel_iterations=1),
    "bounded_loop": lambda x, w, n: repeat(n, lambda i, a: a * w, x, maximum_iterations=3),
    "swapping_loop": lambda x, w, n: repeat(n, lambda i, a, b: (b, tf.tanh(a * b)), x, w)[0],
    "growing_loop": growing,
    # After no iterations, TensorFlow 1 loses the shape of a sparse gradient.
    "indexing_loop": lambda x, w, n: repeat(n + 1, lambda i, a: a * tf.gather(w, i % WIDTH), x),
    "nested_loops": lambda x, w, n: repeat(
        n, lambda i, a: repeat(i, lambda j, b: tf.sin(b * w + a), a) + x, x
    ),
    "cond_in_loop": lambda x, w, n: repeat(n, lambda i, a: alternate(i, a, w), x),
    "loop_in_cond": lambda x, w, n: tf.cond(
        n > 1, lambda: repeat(n, lambda i, a: tf.sin(a * w), x), lambda: x * w
    ),
    "loop_in_cond_in_loop": lambda x, w, n: repeat(
        n,
        lambda i, a: tf.cond(
            i % 2 > 0, lambda: repeat(i, lambda j, b: tf.sin(b + w), a), lambda: a * w
        ),
        x,
    ),
    "tensor_array": through_array,
    "scan": lambda x, w, n: tf.scan(lambda a, row: tf.tanh(a * w + row), rows(x, n), x),
    "map_fn": lambda x, w, n: tf.map_fn(lambda row: tf.sin(row * w), rows(x, n)),
    "foldl": lambda x, w, n: tf.foldl(lambda a, row: tf.sin(a * row), rows(x, n), w),
}
# TensorFlow 1 has no second derivative of a loop.
WITHOUT_LOOPS = ("cond", "nested_cond", "switch_case")


def derivatives(y, xs):
    return [
        tf.convert_to_tensor(each) for each in tf.gradients(y, xs, unconnected_gradients="zero")
    ]


def check_gradients(c, formula, second_order):
    """`w` is a tensor in one copy of the formula, and a variable of each kind in the others."""
    n, x, fed = scalar(), tf.placeholder(tf.float32, [WIDTH]), tf.placeholder(tf.float32, [WIDTH])

    def draw():
        return c.array(tf.float32, [WIDTH], -1, 1)

    variables = [tf.Variable(draw(), use_resource=kind) for kind in (True, False)]
    c.step("initialise", tf.global_variables_initializer())
    for kind, w in zip(("tensor", "resource", "reference"), [fed, *variables], strict=True):
        y = tf.reduce_sum(tf.sin(formula(x, w, n)))
        results = {"forward_only": y, "first": [y, *derivatives(y, [x, w])]}
        if second_order and w is fed:
            slope = tf.reduce_sum(results["first"][1] * results["first"][2] + results["first"][1])
            results["second"] = derivatives(slope, [x, w])
        for (label, fetches), count in itertools.product(results.items(), (0, 1, 2, 5)):
            feeds = {n: count, x: draw(), fed: draw()}
            c.step(f"{label}/{kind}/{count}", fetches, feeds, TRAINED)


def plain_cell(layer, x, state):
    return [tf.tanh(layer(tf.concat([x, state[0]], 1)))]


def lstm_cell(layer, x, state):
    keep, admit, show, news = tf.split(layer(tf.concat([x, state[0]], 1)), 4, 1)
    memory = tf.sigmoid(keep + 1) * state[1] + tf.sigmoid(admit) * tf.tanh(news)
    return [tf.sigmoid(show) * tf.tanh(memory), memory]


# name: (cell, tensors of state, gates)
CELLS = {"rnn": (plain_cell, 1, 1), "lstm": (lstm_cell, 2, 4)}


def unroll(name, inputs, lengths, units, use_resource):
    """The outputs, time first. A sequence that has ended keeps its state and gives zeros."""
    cell, parts, gates = CELLS[name]
    weights = tf.get_variable(
        "weights", [inputs.shape[-1] + units, gates * units], use_resource=use_resource
    )
    bias = tf.get_variable("bias", [gates * units], use_resource=use_resource)
    steps = tf.reduce_max(lengths)
    sequence = tf.TensorArray(tf.float32, steps).unstack(inputs)

    def body(t, outputs, state):
        new = cell(lambda x: tf.matmul(x, weights) + bias, sequence.read(t), state)
        goes_on = (t < lengths)[:, None]
        state = [tf.where_v2(goes_on, now, old) for now, old in zip(new, state, strict=True)]
        return t + 1, outputs.write(t, tf.where_v2(goes_on, new[0], 0.0)), state

    zeros = tf.zeros([tf.size(lengths), units])
    start = [0, tf.TensorArray(tf.float32, steps), [zeros] * parts]
    return tf.while_loop(lambda t, *_: t < steps, body, start)[1].stack()


def train_recurrent(c, name):
    words, units = 7, 5
    tf.set_random_seed(c.int(1, 1000))
    tokens, lengths = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [None])
    for use_resource in variable_kinds():
        with tf.variable_scope(f"model_{use_resource}", use_resource=use_resource) as scope:
            inputs = tf.nn.embedding_lookup(tf.get_variable("table", [words, 4]), tokens[:-1])
            outputs = unroll(name, inputs, lengths, units, use_resource)
            logits = tf.matmul(outputs, tf.get_variable("readout", [units, words]))
            errors = tf.nn.sparse_softmax_cross_entropy_with_logits(
                labels=tokens[1:], logits=logits
            )
            mask = tf.transpose(tf.sequence_mask(lengths, dtype=tf.float32))
            loss = tf.reduce_sum(errors * mask) / tf.reduce_sum(mask)
            optimiser = tf.train.AdamOptimizer(0.05, epsilon=1e-3)
            train = optimiser.minimize(
                loss, var_list=scope.trainable_variables(), gate_gradients=optimiser.GATE_GRAPH
            )
        c.step("initialise", tf.global_variables_initializer())
        for longest, size in ((6, 4), (1, 2), (15, 3), (6, 4)):
            feeds = {
                tokens: c.indices([longest + 1, size], words),
                lengths: [longest, *c.indices([size - 1], longest + 1)],
            }
            c.step(f"train/{longest}", [loss, train], feeds, TRAINED)
        c.step("trained", [each.value() for each in scope.global_variables()], tolerance=TRAINED)
        c.step("evaluate", logits, feeds, TRAINED)
