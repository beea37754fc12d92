"""Reference and resource variables: assignment, reads, gathers and scatters."""

import tensorflow.compat.v1 as tf

from cases import indexing
from dtypes import EXACT, SUMMED, dtypes_of, f32, i32, ones, typed
from harness import case, cases

KINDS = ("reference", "resource")
raw = tf.raw_ops


class Variable:
    """One interface over the raw ops of both kinds of variable."""

    def __init__(self, resource, dtype, shape, shared_name=None, make=raw.VariableV2):
        self.resource, self.dtype = resource, dtype
        # Unless named, every resource would be the same one.
        name = shared_name or (tf.get_default_graph().unique_name("storage") if resource else "")
        make = raw.VarHandleOp if resource else make
        self.handle = make(dtype=dtype, shape=shape, shared_name=name)

    def read(self):
        if self.resource:
            return raw.ReadVariableOp(resource=self.handle, dtype=self.dtype)
        return tf.identity(self.handle)

    def is_initialised(self):
        if self.resource:
            return raw.VarIsInitializedOp(resource=self.handle)
        return raw.IsVariableInitialized(ref=self.handle)

    def assign(self, value, how="", **attrs):
        """`how` is "", "Add" or "Sub"."""
        if self.resource:
            op = getattr(raw, f"Assign{how}VariableOp")
            return op(resource=self.handle, value=value, **attrs)
        return getattr(raw, f"Assign{how}")(ref=self.handle, value=value, **attrs)


def initialised(c, resource, *arrays):
    """Variables that hold the arrays, after a step that this adds."""
    variables = [Variable(resource, tf.as_dtype(each.dtype), each.shape) for each in arrays]
    values = [c.placeholder(array) for array in arrays]
    writes = tf.group([each.assign(value) for each, value in zip(variables, values, strict=True)])
    c.step("initialise", writes, dict(zip(values, arrays, strict=True)))
    return variables


def update(c, op, variables, inputs, samples, tolerance):
    """Runs each sample through one updating node, and reads the variables after it."""
    arguments, feeds = c.bind(samples)
    result = getattr(raw, op)(**inputs, **arguments)
    with tf.control_dependencies([result]):
        reads = [variable.read() for variable in variables]
    for feed in feeds:
        c.step(f"{op}/{variables[0].dtype.name}", [result, *reads], feed, tolerance)


def handle_argument(op, variable):
    is_named_ref = not variable.resource or "ScatterNd" in op
    return {"ref" if is_named_ref else "resource": variable.handle}


@cases([f"Assign{how}{kind}" for kind in ("", "VariableOp") for how in ("", "Add", "Sub")])
def assign(c, op):
    resource = op.endswith("VariableOp")
    for dtype in dtypes_of(op, "dtype" if resource else "T"):
        shape = c.shape()
        (variable,) = initialised(c, resource, c.addends(dtype, shape))
        locking = {} if resource else {"use_locking": c.coin()}
        samples = [{"value": c.addends(dtype, shape), **locking} for _ in range(2)]
        tolerance = EXACT if op in ("Assign", "AssignVariableOp") else SUMMED
        update(c, op, [variable], handle_argument(op, variable), samples, tolerance)


def row_updates(c, op, dtype, shape):
    distinct = op.endswith("Update")
    batch = c.batch_within(shape[0]) if distinct else c.small_shape(min_dim=c.pick(0, 1, 1, 1))
    indices = c.rng.choice(shape[0], batch, replace=not distinct)
    # A scalar update goes to every element that the indices pick.
    updates = [] if c.coin(0.2) else batch + shape[1:]
    if op.endswith("Div") and dtype.is_integer:
        values = c.nonzero(dtype, updates)
    elif op.endswith(("Mul", "Div")):
        values = c.factors(dtype, updates)
    else:
        values = c.addends(dtype, updates)
    return {"indices": typed(indices, c.node.index_type()), "updates": values}


SCATTERS = [f"Scatter{how}" for how in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max")]
SCATTERS += [f"ScatterNd{how}" for how in ("Update", "Add", "Sub", "Min", "Max")]


@cases([prefix + op for prefix in ("", "Resource") for op in SCATTERS])
def scatter(c, op):
    resource, is_nd = op.startswith("Resource"), "Nd" in op
    dtypes = dtypes_of(op, "dtype" if resource and not is_nd else "T")
    for dtype in (*dtypes, dtypes[0], dtypes[0]):
        shape = c.shape(1, 4, empty=False)

        def draw(c, dtype, shape=shape):
            if is_nd:
                return indexing.nd_updates(c, dtype, shape, distinct=op.endswith("Update"))
            return row_updates(c, op, dtype, shape)

        (variable,) = initialised(c, resource, c.addends(dtype, shape))
        tolerance = EXACT if op.endswith(("Update", "Min", "Max")) else SUMMED
        update(c, op, [variable], handle_argument(op, variable), c.draws(draw, dtype), tolerance)


@cases(("ResourceGather", "ResourceGatherNd"))
def gather(c, op):
    for dtype in (*dtypes_of(op, "dtype"), *[tf.float32] * 6):
        if op == "ResourceGatherNd":
            sample = indexing.gather_nd(c, dtype)
        else:
            shape = c.shape(1, 4, empty=False)
            batch_dims = c.int(0, len(shape) - 1) * c.coin(0.4)
            picked = shape[:batch_dims] + c.small_shape()
            indices = c.indices(picked, shape[batch_dims], c.index_type())
            sample = {"params": c.array(dtype, shape), "indices": indices, "batch_dims": batch_dims}
        (variable,) = initialised(c, True, sample.pop("params"))
        c.check(op, sample | {"resource": variable.handle, "dtype": dtype}, dtype.name)


@cases((*KINDS, "legacy"))
def lifetime(c, kind):
    options = {"make": raw.Variable} if kind == "legacy" else {}
    variable, twin, stranger = (
        Variable(kind == "resource", tf.float32, [2], name, **options)
        for name in ("shared", "shared", None)
    )
    states = [each.is_initialised() for each in (variable, twin, stranger)]
    c.step("nothing_initialised", states)
    c.step("read_uninitialised", variable.read(), fails=True)
    # For a resource TensorFlow says NotFound here, and Tactor FailedPrecondition, as for a read.
    if not variable.resource:
        c.step("add_to_uninitialised", variable.assign(ones(2), "Add"), fails=True)
    c.step("initialise", variable.assign(f32([1, 2])))
    c.step("shared_name_is_initialised", states)
    c.step("write_through_twin", twin.assign(f32([10, 20]), "Add"))
    c.step("read_shared", [variable.read(), twin.read()])
    c.step("stranger_is_uninitialised", stranger.read(), fails=True)
    c.step("after_failure", states)


@cases(KINDS)
def changing_shape(c, kind):
    variable = Variable(kind == "resource", tf.float32, None)
    value = tf.placeholder(tf.float32)
    free, strict = (variable.assign(value, validate_shape=each) for each in (False, True))
    reads = [variable.read()]
    if variable.resource:
        reads += [
            raw.VariableShape(input=variable.handle, out_type=t) for t in (tf.int32, tf.int64)
        ]
    for shape in ([2, 3], [], [0, 2], [331, 307], [5]):
        c.step("validate_shape_off", free, {value: c.array(tf.float32, shape)})
        c.step("read", reads)
    c.step("validate_shape_on", strict, {value: ones(4)}, fails=True)
    c.step("add_wrong_shape", variable.assign(value, "Add"), {value: ones(4)}, fails=True)
    c.step("unchanged", reads)


@cases(KINDS)
def aliasing(c, kind):
    """A variable owns its value: later writes reach neither its source nor earlier copies."""
    source = tf.constant([1.0, 2.0, 3.0])
    first, second = (Variable(kind == "resource", tf.float32, [3]) for _ in range(2))
    c.step("initialise", [first.assign(source)])
    c.step("copy", second.assign(first.read()))
    before = first.read() if first.resource else raw.Snapshot(input=first.read()) + 0
    with tf.control_dependencies([before]):
        write = first.assign(source, "Add")
    with tf.control_dependencies([write]):
        results = [tf.identity(before), first.read(), second.read(), tf.identity(source)]
    for _ in range(2):
        c.step("read_write_read", results)


@case
def references(c):
    (variable,) = initialised(c, False, i32([1, 2]))
    alias = raw.RefIdentity(input=variable.handle)
    chained = raw.AssignSub(ref=raw.AssignAdd(ref=alias, value=[10, 20]), value=[1, 1])
    c.step("RefIdentity", alias)
    c.step("chained_assignments", chained)
    c.step("fetch_the_variable", variable.handle)
    c.step("feed_the_variable", variable.read() * 2, {variable.handle: i32([7, 8])})
    c.step("feeding_did_not_assign", variable.handle)


@cases(KINDS)
def as_users_write_it(c, kind):
    resource = kind == "resource"
    weights = tf.Variable(tf.random.uniform([2, 3], seed=c.int(1, 99)), use_resource=resource)
    if resource:
        # What initialized_value builds; only reference variables still have the method.
        ready = tf.is_variable_initialized(weights)
        start = tf.cond(ready, weights.read_value, lambda: weights.initial_value)
    else:
        start = weights.initialized_value()
    doubled = tf.Variable(start * 2, use_resource=resource)
    ready = [tf.is_variable_initialized(each) for each in (weights, doubled)]
    c.step("before", ready)
    c.step("initialise_first", weights.initializer)
    c.step("half_way", ready)
    c.step("initialized_value", doubled.initializer)
    c.step("read", [weights.value(), doubled.value(), *ready])
    c.step("initialise_again", weights.initializer)
    c.step("read_new_draw", [weights.value(), doubled.value()])


@cases(KINDS)
def failures(c, kind):
    resource = kind == "resource"
    prefix = "Resource" * resource
    (variable,) = initialised(c, resource, ones(2, 3))
    # Each failing step has a single index, so that no part of it is applied.
    for op, wrap in (
        ("ScatterUpdate", i32),
        ("ScatterAdd", i32),
        ("ScatterNdAdd", lambda i: i32([i])),
    ):
        c.rejects(
            prefix + op,
            {**handle_argument(op, variable), "indices": wrap([1]), "updates": ones(1, 3)},
            high={"indices": wrap([2])},
            negative={"indices": wrap([-1])},
            updates={"updates": ones(2, 3)},
        )
        c.step("read", variable.read())
    if resource:
        good = {"resource": variable.handle, "indices": i32([1]), "dtype": tf.float32}
        c.rejects("ResourceGather", good, high={"indices": i32([2])})
