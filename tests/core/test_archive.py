import json

import numpy as np
import pytest

from gymloom.core.archive import read_archive, write_archive
from gymloom.core.files import atomic_write
from gymloom.core.memory import require_memory


def test_round_trip(tmp_path):
    write_archive(tmp_path / "a.npz", {"name": "é"}, {"x": np.arange(3)})
    header, arrays = read_archive(tmp_path / "a.npz")
    assert (header["name"], arrays["x"].tolist()) == ("é", [0, 1, 2])


def test_any_damage_is_refused_by_name_or_harmless(tmp_path):
    path = tmp_path / "a.npz"
    write_archive(path, {}, {"x": np.arange(5.0)})
    whole = path.read_bytes()
    cut = [whole[:n] for n in range(0, len(whole), 7)]
    flipped = [whole[:i] + bytes([whole[i] ^ 0xFF]) + whole[i + 1 :] for i in range(len(whole))]
    for content in cut + flipped:
        path.write_bytes(content)
        try:
            outcome = [array.tolist() for array in read_archive(path)[1].values()]
        except (ValueError, MemoryError) as error:
            outcome = "a.npz" in str(error)
        assert outcome in (True, [[0, 1, 2, 3, 4]], [])


def test_foreign_pickled_and_newer_files_are_refused(tmp_path):
    np.savez(tmp_path / "foreign.npz", x=[1])
    np.savez(tmp_path / "pickled.npz", header=np.array([{}], object))
    np.savez(tmp_path / "newer.npz", header=json.dumps({"format": "gymloom", "version": 99}))
    for name, cause in [("foreign", "not a file"), ("pickled", "not a file"), ("newer", "version 99")]:
        with pytest.raises(ValueError, match=f"{name}.npz .*{cause}"):
            read_archive(tmp_path / f"{name}.npz")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fail():
        with atomic_write(tmp_path / "a") as file:
            file.write(b"new")
            raise KeyboardInterrupt

    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_too_much_memory_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"a job needs 1,000,000\.0 GB"):
        require_memory(1e15, "a job")
