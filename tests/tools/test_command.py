"""The `tactor` command."""

import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from programs import TACTOR, assert_same, fetch, odd_names, quoted, tactor, tf, write_graph


@pytest.fixture
def model():
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 2], name="x")
        total = tf.Variable([0.0, 0.0], name="total")
        tf.assign_add(total, tf.reduce_sum(x, 0), name="add")
        tf.assign(total, total * 2 + 1, name="grow")
        tf.split(x, 2, axis=1, name="halves")
        tf.constant([b"a\x1b", b"bc"], name="words")
        tf.identity(tf.placeholder(tf.bfloat16, name="short"), name="same")
        tf.global_variables_initializer()
    np.save("x.npy", np.float32([[1, 2], [3, 4.5]]))
    return write_graph(graph, "model.pbtxt")


def test_fetches_are_printed_in_order(model):
    assert tactor("run", "--fetch", "halves:1", model, "--feed", "x=x.npy", "--fetch", "words") == (
        'halves:1: float32 [2, 1] [[2] [4.5]]\nwords: string [2] ["a\\x1b" "bc"]\n'
    )


@pytest.mark.parametrize(
    "options", [[], ["--no-optimize"], ["--threads", "1"], ["--timeout=30"], ["--timeout=1e300"]]
)
def test_inits_run_once_in_order_and_the_step_repeats(model, options):
    inits = ["--init", "init", "--init", "grow", "--init", "grow"]
    total, words = fetch(
        model, ["add", "words"], *inits, "--feed=x=x.npy", "--repeat=010", *options
    )
    assert_same(total, np.float32([43, 68]))
    assert_same(words, np.array([b"a\x1b", b"bc"]))


def test_restore_follows_the_inits(model):
    with tf.Graph().as_default(), tf.Session() as session:
        session.run(tf.Variable([10.0, 20.0], name="total").initializer)
        tf.train.Saver().save(session, "saved/model")
    for checkpoint in ("saved", "saved/model", "saved/model.index"):
        (total,) = fetch(model, ["total"], "--restore", checkpoint, "--init=init", "--target=grow")
        assert total.tolist() == [21, 41]


def test_bfloat16_travels_as_float32(model):
    assert_same(*fetch(model, ["same"], "--feed", "short=x.npy"), np.load("x.npy"))


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("--fetch absent", ["'absent'"]),
        ("--target absent", ["'absent'"]),
        ("--init absent", ["'absent'"]),
        ("--fetch halves:2", ["'halves'", "2"]),
        ("--fetch halves", ["'x'"]),
        ("--fetch total/read", ["FailedPrecondition", "total"]),
        ("--fetch halves --feed absent=x.npy", ["'absent'"]),
        ("--fetch halves --feed x=absent.npy", ["absent.npy"]),
        ("--fetch halves --feed x=double.npy", ["double.npy", "float64", "'x'", "float32"]),
        ("--fetch halves --feed x=long.npy", ["'x", "[3]", "[?, 2]"]),
        ("--fetch halves --feed x=x.npy --feed x:0=x.npy", ["'x"]),
        ("--fetch words --restore absent", ["absent.index"]),
        ("--fetch words --out x.npy", ["x.npy"]),
        ("--fetch words --trace absent/trace.json", ["absent/trace.json"]),
        ("", ["nothing to run"]),
    ],
)
def test_a_failure_gives_status_1_and_its_cause(model, args, words):
    np.save("double.npy", np.zeros((1, 2)))
    np.save("long.npy", np.zeros(3, np.float32))
    error = tactor("run", model, *args.split(), status=1)
    assert all(word in error for word in words), error


@pytest.mark.parametrize(
    "args",
    ["", "walk m", "run", "inspect", "inspect m n", "run m --fetch", "run m --fetch a b"]
    + [f"run m --feed {feed}" for feed in ("x", "=x.npy", "x=")]
    + [f"run m --repeat {count}" for count in ("0", "-1", "1.5", "many", "9" * 30)]
    + [f"run m --timeout {seconds}" for seconds in ("0", "nan", "1s")]
    + ["run m --threads -1", "run m --unknown", "run m --out a --out b", "run m --trace"]
    + ["inspect m --dot", "inspect m --dot loops", "inspect m --feed x=", "inspect m --repeat 2"],
)
def test_a_bad_command_line_gives_status_2(args):
    assert "--help" in tactor(*args.split(), status=2)


def test_version_and_help():
    assert re.fullmatch(r"tactor \d+\.\d+\.\d+\n", tactor("--version"))
    assert "--no-optimize" in tactor("run", "--help")


def test_output_that_cannot_be_written_is_a_failure(model):
    with open(model) as read_only:
        done = subprocess.run(
            [TACTOR, "inspect", model], stdout=read_only, stderr=subprocess.PIPE, check=False
        )
    assert (done.returncode, b"standard output" in done.stderr) == (1, True)


@pytest.mark.parametrize("option", ["--fetch", "--init"])
def test_a_timeout_ends_a_long_step(slow_model, option):
    start = time.monotonic()
    assert "DeadlineExceeded" in tactor("run", slow_model, option, "y", "--timeout=.2", status=1)
    assert time.monotonic() - start < 5


def test_a_timeout_is_for_each_step(model):
    args = ["run", model, "--init=init", "--target=grow", f"--repeat={10**15}", "--timeout=1"]
    with pytest.raises(subprocess.TimeoutExpired):
        subprocess.run([TACTOR, *args], timeout=2, check=False)


def test_an_interrupt_ends_it_promptly(slow_model):
    # A shell's background job starts with the signal ignored.
    command = ["env", "--default-signal=INT", TACTOR, "run", slow_model, "--fetch=y"]
    with subprocess.Popen(command) as process:
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(timeout=5) == -signal.SIGINT
        finally:
            process.kill()


def test_inspect_reports_every_problem_at_once():
    Path("g.pbtxt").write_text("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } }
               attr { key: "shape" value { shape { dim { size: -1 } dim { size: 3 } } } } }
        node { name: "w" op: "VariableV2" attr { key: "dtype" value { type: DT_DOUBLE } }
               attr { key: "shape" value { shape { dim { size: 5 } } } } }
        node { name: "y" op: "Neg" input: "x" input: "^w" }
        node { name: "a" op: "Teleport" input: "x" }
        node { name: "b" op: "Teleport" input: "a" }
        node { name: "c" op: "Levitate" input: "b" }
        node { name: "bad" op: "AddV2" input: "x" input: "w" }
        versions { producer: 2000 }
    """)
    report, problem = tactor("inspect", "g.pbtxt").split("unusable nodes: 1\n")
    assert report.splitlines() == [
        "nodes: 7",
        *("inputs: 1", "  x: int32 [?, 3]"),
        *("outputs: 3", "  y: int32 [?, 3] (Neg)", "  c: (Levitate)", "  bad: (AddV2)"),
        *("variables: 1 (5 elements, 40 bytes)", "  w: float64 [5]"),
        *("ops: 6", "  AddV2: 1", "  Levitate: 1", "  Neg: 1", "  Placeholder: 1"),
        *("  Teleport: 2", "  VariableV2: 1"),
        *("unsupported ops: 2", "  Levitate: 'c'", "  Teleport: 'a' and 1 more"),
    ]
    unusable, why_no_plan = problem.split("plan: none\n")
    assert all(word in unusable for word in ("AddV2 'bad'", "int32", "float64"))
    assert all(word in why_no_plan for word in ("AddV2 'bad'", "Levitate 'c'", "Teleport"))


def test_names_cannot_control_the_terminal():
    names = odd_names()
    nodes = "".join(f"node {{ name: {name} op: {name} }}" for name in map(quoted, names))
    Path("g.pbtxt").write_text(nodes)
    report = tactor("inspect", "g.pbtxt")
    assert report.split("plan: none")[0].count("\n") == 3 * len(names) + 7
    Path("g.pbtxt").write_text(nodes * 2)
    for text in (report, tactor("inspect", "g.pbtxt", status=1)):
        assert "\\x1b[2J" in text
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
