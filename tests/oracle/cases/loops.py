"""Loops and branches in TensorFlow 1's form: Enter, Merge, Switch, NextIteration and Exit."""

import tensorflow.compat.v1 as tf

from cases.flow_gradients import CELLS, FORMULAS, WITHOUT_LOOPS, check_gradients, train_recurrent
from cases.flow_programs import PROGRAMS, after, for_counts, repeat, scalar
from harness import case, cases

raw = tf.raw_ops


@cases(PROGRAMS)
def run(c, name):
    PROGRAMS[name](c)


@cases(FORMULAS)
def gradient(c, name):
    check_gradients(c, FORMULAS[name], second_order=name in WITHOUT_LOOPS)


@cases(CELLS)
def train(c, name):
    train_recurrent(c, name)


@case
def control_trigger(c):
    flag, n = scalar(tf.bool), scalar()
    count = tf.Variable(0, use_resource=True)
    with tf.control_dependencies([tf.identity(raw.Switch(data=flag, pred=flag)[1])]):
        perhaps = count.assign_add(1)
    with tf.control_dependencies([perhaps]):
        trigger = raw.ControlTrigger()
    with tf.control_dependencies([trigger]):
        seen = count.read_value()
    c.step("initialise", count.initializer)
    for taken in (False, True, False, True):
        c.step(f"after_a_branch/{taken}", seen, {flag: taken})
    c.step("without_inputs", after(raw.ControlTrigger(), 5))

    def body(i):
        odd = tf.identity(raw.Switch(data=i, pred=i % 2 > 0)[1])
        with tf.control_dependencies([count.assign_add(odd)]):
            trigger = raw.ControlTrigger()
        return after(trigger, i + 1)

    with tf.control_dependencies([tf.while_loop(lambda i: i < n, body, [0])]):
        for_counts(c, "in_loop", count.read_value(), n)


@case
def reference_goes_round(c):
    n, total = scalar(), tf.Variable(1)

    def enter(op, data, is_constant=False):
        return op(data=data, frame_name="loop", is_constant=is_constant, parallel_iterations=1)

    # Each Merge starts with its first input twice, since the second does not exist yet.
    i = raw.Merge(inputs=[enter(raw.Enter, tf.constant(0))] * 2).output
    reference = raw.RefMerge(inputs=[enter(raw.RefEnter, total._ref())] * 2).output
    goes_on = raw.LoopCond(input=i < enter(raw.Enter, n, True))
    last_i, inner_i = raw.Switch(data=i, pred=goes_on)
    last, inner = raw.RefSwitch(data=reference, pred=goes_on)
    next_i = inner_i + enter(raw.Enter, tf.constant(1), True)
    i.op._update_input(1, raw.NextIteration(data=next_i))
    reference.op._update_input(1, raw.RefNextIteration(data=tf.assign_add(inner, inner_i)))
    outside = raw.RefExit(data=last)
    c.step("initialise", total.initializer)
    for_counts(c, "read_after", [raw.Exit(data=last_i), outside + 0], n)
    for_counts(c, "assigned_after", tf.assign_add(outside, 1000), n)
    c.step("read", total.value())


@case
def dead_loops(c):
    n, flag = scalar(), scalar(tf.bool)
    off, on = raw.Switch(data=n, pred=flag)
    with tf.control_dependencies([tf.identity(on)]):
        total = repeat(on, lambda i, x: repeat(i, lambda j, y: y + j, x), on)
    either = list(raw.Merge(inputs=[-off, total]))
    for taken in (False, True):
        for_counts(c, f"merged/{taken}", either, n, {flag: taken})
    c.step("dead_exit_is_fetched", total, {n: 3, flag: False}, fails=True)
    c.step("dead_exit_is_a_target", [total.op, off], {n: 3, flag: False})


@case
def loop_cond_takes_a_scalar(c):
    flag = tf.placeholder(tf.bool)
    result = tf.while_loop(lambda i: tf.logical_and(flag, i < 3), lambda i: i + 1, [0])
    c.step("vector", result, {flag: [True, True]}, fails=True)
    c.step("scalar", result, {flag: True})
