"""One step of a two-layer LSTM on a single stream."""

import numpy as np
import tensorflow as tf
from onnx import helper

from model import Array, Case, Model, Tensor, normal, weights
from workloads.graphs import Builder, count_flops, variable
from workloads.to_onnx import assemble, translate

# A kernel whose rows take the input and then the last output, and a bias. The columns hold the
# input, output, forget and candidate gates, which is ONNX's order.
Layer = tuple[Array, Array]


def lstm(rng: np.random.Generator, inputs: int, units: int) -> Case:
    layers = [
        (weights(rng, width + units, 4 * units), normal(rng, 4 * units, scale=0.1))
        for width in (inputs, units)
    ]
    x = normal(rng, 1, inputs)
    zeros = np.zeros((1, units), np.float32)

    with tf.Graph().as_default():
        builder = Builder()
        variables = [variable(zeros) for _ in range(2 * len(layers))]
        y, state = _step(layers, builder.feed("x", x), [held.value() for held in variables])
        writes = [
            held.assign(new, read_value=False) for held, new in zip(variables, state, strict=True)
        ]
        model = builder.finish([y], [tf.group(writes)])

    with tf.Graph().as_default():
        builder = Builder()
        fed = builder.feed("x", x)
        y, state = _step(layers, fed, [builder.feed(f"s{i}", zeros) for i in range(len(state))])
        frozen = builder.finish([y, *state], carried=len(state))

    onnx = {"ONNX": translate(builder.graph, frozen), "ONNX LSTM": _fused(layers, x, units)}
    return Case(f"{inputs} inputs, {units} units", model, frozen, onnx, flops=count_flops([y.op]))


def _step(layers: list[Layer], x: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
    new_state = []
    for (kernel, bias), h, c in zip(layers, state[::2], state[1::2], strict=True):
        gates = tf.nn.bias_add(tf.matmul(tf.concat([x, h], 1), kernel), bias)
        admit, emit, keep, candidate = tf.split(gates, 4, axis=1)
        c = tf.sigmoid(keep) * c + tf.sigmoid(admit) * tf.tanh(candidate)
        x = tf.sigmoid(emit) * tf.tanh(c)
        new_state += [x, c]
    return x, new_state


def _fused(layers: list[Layer], x: Array, units: int) -> Model:
    """The same step on ONNX's LSTM op, which is what an exporter would give the peers."""
    nodes = []
    constants = {"row": np.array([1, units])}
    feeds = {"x:0": x[np.newaxis]}
    fetches: dict[str, tuple[int, ...]] = {"y": (1, units)}
    below = "x:0"
    for i, (kernel, bias) in enumerate(layers):
        layer = {
            f"w{i}": kernel[:-units].T[np.newaxis],
            f"r{i}": kernel[-units:].T[np.newaxis],
            f"b{i}": np.concatenate([bias, np.zeros_like(bias)])[np.newaxis],
        }
        old, new = [f"h{i}:0", f"c{i}:0"], [f"next_h{i}", f"next_c{i}"]
        nodes.append(
            helper.make_node("LSTM", [below, *layer, "", *old], ["", *new], hidden_size=units)
        )
        constants |= layer
        feeds |= dict.fromkeys(old, np.zeros((1, 1, units), np.float32))
        fetches |= dict.fromkeys(new, (1, 1, units))
        below = new[0]
    nodes.append(helper.make_node("Reshape", [below, "row"], ["y"]))
    return assemble(nodes, constants, feeds, fetches, carried=2 * len(layers))
