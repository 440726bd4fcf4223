import os

import numpy as np
import pytest

from hf_pose3d.formats.pickled_npz import read_pickled


def test_nested_arrays_read_as_numpy_reads_them(tmp_path, rng):
    arrays = [rng.normal(size=(3, 4)).astype(">f4"), rng.normal(size=(2, 5)).T, np.arange(0)]
    np.savez_compressed(tmp_path / "data.npz", content={"S1": {"take": arrays}, "count": np.int64(17)})
    content = read_pickled(tmp_path / "data.npz", "content")
    assert content["count"] == 17
    for read, written in zip(content["S1"]["take"], arrays, strict=True):
        np.testing.assert_array_equal(read, written)


def test_a_hostile_pickle_runs_nothing(tmp_path):
    class Hostile:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "owned"),)

    np.savez(tmp_path / "data.npz", content={"S1": Hostile()})
    with pytest.raises(ValueError, match="mkdir, which is not an array"):
        read_pickled(tmp_path / "data.npz", "content")
    assert not (tmp_path / "owned").exists()


def test_a_list_that_is_named_many_times_is_unwrapped_once(tmp_path):
    nested = [1]
    for _ in range(60):
        nested = [nested, nested]
    np.savez(tmp_path / "nested.npz", content={"nested": nested})
    first, second = read_pickled(tmp_path / "nested.npz", "content")["nested"]
    assert first is second
