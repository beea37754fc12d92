"""NumPy and Tactor read each other's files."""

import numpy as np
import pytest

from programs import NUMBER_TYPES, assert_same, fixture, sample, tf


def through_tactor(array, version=None):
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    fixture("copy-npy", "in.npy", "out.npy")
    return np.load("out.npy")


@pytest.mark.parametrize("dtype", [*NUMBER_TYPES, "S7"])
def test_every_type_in_every_layout(dtype):
    array = sample(dtype, (2, 3, 4))
    swapped = array.astype(array.dtype.newbyteorder(">"))
    for stored in (array, np.asfortranarray(array), swapped, np.asfortranarray(swapped)):
        assert_same(through_tactor(stored), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (5,), (0,), (3, 0, 2), (1,) * 32])
def test_versions_and_shapes(version, shape):
    array = sample("float32", shape)
    assert_same(through_tactor(array, version), array)


@pytest.mark.parametrize("dtype", ["<U5", ">U5"])
def test_unicode_becomes_utf8(dtype):
    array = np.array(["", "naïve", "日本", "🙂", "a\0b"], dtype)
    assert through_tactor(array).tolist() == [text.encode() for text in array.tolist()]


def test_bfloat16_is_written_as_float32():
    array = sample(tf.bfloat16.as_numpy_dtype, (4,))
    assert_same(through_tactor(array), array.astype(np.float32))


def test_pickles_are_refused():
    np.save("in.npy", np.array([b"a", None], dtype=object))
    assert "pickled" in fixture("copy-npy", "in.npy", "out.npy", status=1)
