"""Small models as users write them, trained for a few steps by each optimiser."""

import tensorflow.compat.v1 as tf

from dtypes import Tolerance
from harness import cases

# Each step starts from the last one's rounding errors.
TRAINED = Tolerance(10, cancels=True)
CLASSES = 4

# A large epsilon keeps rounding noise in a vanishing gradient from becoming a full-sized step.
OPTIMISERS = {
    "GradientDescent": lambda c: tf.train.GradientDescentOptimizer(0.1),
    "Momentum": lambda c: tf.train.MomentumOptimizer(0.05, 0.9, use_nesterov=c.coin()),
    "Adagrad": lambda c: tf.train.AdagradOptimizer(0.1),
    "RMSProp": lambda c: tf.train.RMSPropOptimizer(0.05, momentum=0.5, epsilon=1e-3),
    "Adam": lambda c: tf.train.AdamOptimizer(0.02, epsilon=1e-3),
}


def dense(name, x, width):
    weights = tf.get_variable(f"{name}/weights", [x.shape[-1], width])
    bias = tf.get_variable(f"{name}/bias", [width], initializer=tf.zeros_initializer())
    return tf.nn.bias_add(tf.matmul(x, weights), bias)


def conv(name, x, channels, padding):
    initializer = tf.truncated_normal_initializer(stddev=0.3)
    weights = tf.get_variable(name, [3, 3, x.shape[-1], channels], initializer=initializer)
    return tf.nn.conv2d(x, weights, [1, 1, 1, 1], padding)


def batch_norm(x, training):
    def per_channel(name, value, trainable):
        return tf.get_variable(name, initializer=tf.fill(x.shape[-1:], value), trainable=trainable)

    scale, offset = per_channel("scale", 1.0, True), per_channel("offset", 0.0, True)
    moving = [per_channel("mean", 0.0, False), per_channel("variance", 1.0, False)]
    if not training:
        return tf.nn.fused_batch_norm(x, scale, offset, *moving, is_training=False)[0]
    y, *statistics = tf.nn.fused_batch_norm(x, scale, offset)
    for average, value in zip(moving, statistics, strict=True):
        decay = tf.assign_sub(average, (average - value) * 0.1)
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, decay)
    return y


def mlp(x, training):
    hidden = tf.nn.relu(dense("first", x, 16))
    return dense("logits", tf.tanh(dense("second", hidden, 9)), CLASSES)


def embedding(ids, training):
    table = tf.get_variable("table", [20, 6], initializer=tf.random_normal_initializer())
    return dense("logits", tf.reduce_mean(tf.nn.embedding_lookup(table, ids), axis=1), CLASSES)


def cnn(images, training):
    x = tf.nn.relu(batch_norm(conv("first", images, 4, "SAME"), training))
    x = tf.nn.max_pool(x, 2, 2, "SAME")
    x = tf.nn.avg_pool(tf.nn.elu(conv("second", x, 5, "VALID")), 2, 1, "VALID")
    x = tf.reshape(x, [-1, 5])
    return dense("logits", tf.nn.dropout(x, rate=0.25) if training else x, CLASSES)


# name: (network, input type, shape of an example, range of its values)
MODELS = {
    "mlp": (mlp, tf.float32, [12], (-1, 1)),
    "embedding": (embedding, tf.int32, [5], (0, 19)),
    "cnn": (cnn, tf.float32, [8, 7, 2], (-1, 1)),
}
KINDS = ("reference", "resource")


@cases([f"{model}_{rule}_{kind}" for model in MODELS for rule in OPTIMISERS for kind in KINDS])
def train(c, name):
    model, rule, kind = name.split("_")
    network, dtype, shape, bounds = MODELS[model]
    tf.set_random_seed(c.int(1, 1000))
    x = tf.placeholder(dtype, [None, *shape], "inputs")
    labels = tf.placeholder(tf.int64, [None], "labels")
    with tf.variable_scope("model", reuse=tf.AUTO_REUSE, use_resource=kind == "resource"):
        logits, predictions = network(x, training=True), network(x, training=False)
        counter = tf.train.get_or_create_global_step()
        if c.coin():
            loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
        else:
            targets = tf.one_hot(labels, CLASSES)
            loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits_v2(targets, logits))
        optimiser = OPTIMISERS[rule](c)
        # No variable is written until every gradient has read it.
        minimise = optimiser.minimize(loss, counter, gate_gradients=optimiser.GATE_GRAPH)
    step = tf.group(minimise, *tf.get_collection(tf.GraphKeys.UPDATE_OPS))
    accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(predictions, 1), labels), tf.float32))
    state = [variable.value() for variable in tf.global_variables()]

    def batch(size):
        return {x: c.array(dtype, [size, *shape], *bounds), labels: c.indices([size], CLASSES)}

    c.step("uninitialised", predictions, batch(2), fails=True)
    c.step("initialise", tf.global_variables_initializer())
    c.step("initial_state", state, tolerance=TRAINED)
    for size in (8, 8, 5, 8):
        c.step("train", [loss, step], batch(size), TRAINED)
    c.step("final_state", state, tolerance=TRAINED)
    c.step("evaluate", [tf.nn.softmax(predictions), accuracy], batch(6), TRAINED)
