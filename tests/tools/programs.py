"""The programs under test, and TensorFlow as their judge."""

import os
import random
import subprocess
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf import text_format

BUILD = Path(os.environ.get("TACTOR_BUILD", Path(__file__).parents[2] / "build/release"))
TACTOR = BUILD / "tactor"
FIXTURE = BUILD / "files_fixture"

NUMBER_TYPES = [
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("bool", "float16", "float32", "float64", "complex64", "complex128"),
]

tf.disable_v2_behavior()


def execute(program, *args, status=0):
    """Standard output if the program is to succeed, silently; otherwise standard error."""
    done = subprocess.run(
        [program, *map(str, args)], capture_output=True, encoding="utf-8", timeout=60, check=False
    )
    assert done.returncode == status, done.stderr
    if status != 0:
        assert done.stdout == ""
        return done.stderr
    assert done.stderr == ""
    return done.stdout


def tactor(*args, status=0):
    return execute(TACTOR, *args, status=status)


def fixture(*args, status=0):
    return execute(FIXTURE, *args, status=status)


def fetch(model, names, *args):
    """The values of `names`, from `tactor run`."""
    out = Path(model).parent / "out"
    assert tactor("run", model, "--out", out, *args, *(f"--fetch={name}" for name in names)) == ""
    return [np.load(out / f"{index}.npy") for index in range(len(names))]


def write_graph(graph, name):
    tf.io.write_graph(graph, ".", name, as_text=name.endswith(".pbtxt"))
    return name


def read_graph(name):
    if name.endswith(".pbtxt"):
        return text_format.Parse(Path(name).read_text(), tf.GraphDef())
    return tf.GraphDef.FromString(Path(name).read_bytes())


def odd_names():
    noise = random.Random(0)
    return [b"\x1b[2J\r\x07\xc2\x9b\x9b", *(noise.randbytes(9) for _ in range(500))]


def quoted(name):
    """Any bytes, as a string of a .pbtxt file."""
    return '"' + "".join(f"\\{byte:03o}" for byte in name) + '"'


def write_chain(names):
    """The constant "start", then a Neg of each name, then "end"."""
    text = """node { name: "start" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
        attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1 } } } }"""
    for before, name in zip([b"start", *names], [*names, b"end"], strict=True):
        text += f'node {{ name: {quoted(name)} op: "Neg" input: {quoted(before)} }}\n'
    Path("chain.pbtxt").write_text(text)
    return "chain.pbtxt"


def sample(dtype, shape):
    noise = np.random.default_rng(0)
    values = noise.uniform(0, 100, shape) * noise.integers(0, 4, shape).astype(bool)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * noise.uniform(-1, 1, shape)
    return np.asarray(values).astype(dtype)


def samples():
    """An array of each of TensorFlow's types that Tactor has, and odd shapes."""
    values = {name: sample(name, (2, 3)) for name in NUMBER_TYPES}
    values["bfloat16"] = sample(tf.bfloat16.as_numpy_dtype, (2, 3))
    values["string"] = np.array([[b"", b"a\0"], [b"\xff" * 300, b"word"]], dtype=object)
    values["scalar"] = np.array(1.5, np.float32)
    values["empty"] = np.zeros((2, 0), np.int32)
    return values


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
