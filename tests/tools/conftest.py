import pytest

pytest.register_assert_rewrite("programs")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Each test works in an empty folder of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def slow_model():
    """A step of 27 trillion multiplications, which constants alone decide."""
    from programs import tf, write_graph  # Not before its asserts are to be rewritten.

    with tf.Graph().as_default() as graph:
        value = tf.fill([3000, 3000], tf.constant(1 / 3000, tf.float64))
        for _ in range(1000):
            value = value @ value
        tf.reduce_sum(value, name="y")
    return write_graph(graph, "slow.pb")
