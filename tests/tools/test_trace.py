"""`tactor run --trace`."""

import json
from pathlib import Path

import numpy as np
import pytest

from programs import odd_names, tactor, tf, write_chain, write_graph


@pytest.fixture
def model():
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [2, 2], name="x")
        total = tf.reduce_sum(tf.matmul(x, x, name="product"), name="total")
        tf.debugging.check_numerics(total / 0, "too much", name="check")
        tf.while_loop(lambda i: i >= 0, lambda i: i + 1, [total], name="forever")
    np.save("x.npy", np.ones((2, 2), np.float32))
    return [write_graph(graph, "model.pb"), "--feed=x=x.npy", "--trace=trace.json"]


def read_trace():
    return json.loads(Path("trace.json").read_text(encoding="utf-8"))


def spans():
    return [event for event in read_trace()["traceEvents"] if event["ph"] == "X"]


def contains(outer, inner):
    def nanoseconds(span):
        start = round(span["ts"] * 1000)
        return start, start + round(span["dur"] * 1000)

    (first, last), (start, end) = nanoseconds(outer), nanoseconds(inner)
    return outer["tid"] == inner["tid"] and first <= start <= end <= last


def test_each_firing_is_a_span_on_a_named_track(model):
    printed = tactor("run", *model, "--fetch=total", "--no-optimize", "--repeat=3")
    assert printed == "total: float32 [] 8\n"
    ops = [(span["name"], span["cat"]) for span in spans() if span["cat"] != "Const"]
    assert ops == [("product", "MatMul"), ("total", "Sum")] * 3
    trace = read_trace()
    tracks = [event["tid"] for event in trace["traceEvents"] if event["name"] == "thread_name"]
    assert sorted(tracks) == sorted({span["tid"] for span in spans()})
    assert trace["otherData"]["dropped_events"] == 0


def test_a_fused_node_contains_its_ops(model):
    tactor("run", *model, "--fetch=total")
    fused, *ops = spans()
    assert (fused["name"], fused["cat"]) == ("total (fused)", "Fused")
    assert [op["name"] for op in ops] == ["product", "total"]
    assert all(contains(fused, op) for op in ops)


@pytest.mark.parametrize("options", [[], ["--no-optimize"]])
def test_a_step_that_fails_leaves_its_trace(model, options):
    assert "too much" in tactor("run", *model, "--fetch=check", *options, status=1)
    assert spans()[-1]["name"] == "check"


def test_an_endless_loop_leaves_its_trace(model):
    error = tactor("run", *model, "--target=forever/Exit", "--timeout=.3", status=1)
    assert "DeadlineExceeded" in error
    assert any(span["name"].startswith("forever/add") for span in spans())


def test_a_timeout_in_a_long_op_leaves_the_trace(slow_model):
    args = ["--init=Fill", "--fetch=y", "--timeout=1", "--trace=trace.json"]
    assert "DeadlineExceeded" in tactor("run", slow_model, *args, status=1)
    assert any(span["name"].startswith("Fill") for span in spans())


def test_the_file_says_what_was_dropped():
    model = write_chain([b"n%d" % index for index in range(998)])
    tactor("run", model, "--fetch=end", "--no-optimize", "--repeat=501", "--trace=trace.json")
    trace = read_trace()
    assert trace["otherData"] == {"max_events": 500_000, "dropped_events": 1000}
    kinds = [event["ph"] for event in trace["traceEvents"]]
    assert kinds.count("X") == 500_000
    assert trace["traceEvents"][kinds.index("i")]["name"] == "1000 events dropped"


def test_names_stay_text():
    texts = ['"},{"ph"', "back\\slash\\", "line\nbreak\0\x1b", "größe 🎭", "{0}"]
    not_utf8 = [b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"cut\xe2\x82"]
    noise = [name for name in odd_names() if b":" not in name and b"^" not in name]
    names = [*(text.encode() for text in texts), *not_utf8, *noise]
    tactor("run", write_chain(names), "--fetch=end", "--no-optimize", "--trace=trace.json")
    traced = [span["name"] for span in spans()][1:-1]
    assert len(traced) == len(names)
    assert traced[: len(texts) + 1] == [*texts, "\\xff"]
