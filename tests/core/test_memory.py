import psutil
import pytest

from gymloom.core import memory


def test_a_job_past_the_address_cap_is_refused_by_name(memory_cap):
    with memory_cap(5e8):
        memory.require_memory(3e8, "a table")
        with pytest.raises(MemoryError, match=r"a table needs 0\.7 GB of memory, and 0\.5 GB is free"):
            memory.require_memory(7e8, "a table")


@pytest.mark.skipif(not psutil.LINUX, reason="control groups are Linux's")
def test_a_container_s_cap_counts_wherever_it_is_set(tmp_path, monkeypatch):
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "membership").write_text("0::/job/step\n")
    (tmp_path / "job" / "step" / "memory.max").write_text("max\n")
    (tmp_path / "job" / "memory.max").write_text("1000\n")
    (tmp_path / "job" / "memory.stat").write_text("anon 300\nfile 650\nshmem 50\n")
    monkeypatch.setattr(memory, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    assert memory.free_memory() == 650
