import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gymloom.labeler.journal import Journal

VERSION_1 = """\
{"format": "gymloom-answers", "version": 1}
{"n": 1, "event": "sitting", "by": "someone"}
{"n": 2, "event": "classes", "column": "y", "names": ["b", "é"]}
{"n": 3, "event": "answer", "column": "y", "label": "é", "audit": true, "row": 2, "id": null, "cells": {}}
{"n": 4, "event": "answer", "column": "y", "label": "b", "audit": false, "row": 3, "id": null, "cells": {}}
{"n": 5, "event": "undo", "answer": 4}
{"n": 6, "event": "answer", "column": "z", "label": null, "audit": false, "row": 3, "id": "x", "cells": {}}
{"n": 7, "event": "output", "sha256": "00"}
""".encode()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "answers.jsonl"


def opened(path, data=None):
    if data is not None:
        path.write_bytes(data)
    journal = Journal(path)
    journal.load()
    return journal


def add(journal, label):
    journal.add_answer("y", label, False, row=9, id=None, cells={"x": "line\nbreak\u2028"})


def labels(path):
    return [answer.label for answer in opened(path).answers("y")]


def test_version_1_is_read(path):
    journal = opened(path, VERSION_1)
    assert [(answer.label, answer.audit) for answer in journal.answers("Y")] == [("é", True)]
    assert journal.classes("y") == ["b", "é"]
    assert journal.wrote("00")


def test_a_write_cut_off_at_any_byte_loses_only_itself(path):
    add(opened(path, VERSION_1), "größer")
    whole = path.read_bytes()
    for end in range(len(VERSION_1), len(whole) + 1):
        add(opened(path, whole[:end]), "next")
        assert labels(path) == (["é", "größer", "next"] if end >= len(whole) - 1 else ["é", "next"])
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (VERSION_1.replace(b'"version": 1', b'"version": 2'), "format version 2"),
        (b"a,b\n1,2\n", "not a gymloom answers file"),
        (VERSION_1.replace(b'"audit": true', b'"audit": tr'), "line 4 is damaged"),
        (VERSION_1.replace(b'"label": "b"', b'"label": 5'), "line 5 is damaged"),
        (VERSION_1.replace(b'"label": "b"', b'"label": " "'), "line 5 is damaged"),
        (VERSION_1 + VERSION_1.partition(b"\n")[2], "line 9 is damaged"),
        pytest.param(VERSION_1 + b"[" * 100_000 + b"\n", "line 9 is damaged", id="nested"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_refused_and_left_alone(path, data, message):
    path.write_bytes(data)
    with pytest.raises(ValueError, match=message), Journal(path).locked(path):
        pass
    assert path.read_bytes() == data


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)
KEYS = ["n", "event", "column", "names", "label", "audit", "row", "id", "cells", "sheet", "answer", "version"]


@given(st.integers(0, 7), st.sampled_from(KEYS), JSON, st.integers(0, len(VERSION_1)), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path_factory, line, key, value, place, noise):
    path = tmp_path_factory.mktemp("damaged") / "answers.jsonl"
    lines = VERSION_1.splitlines(keepends=True)
    lines[line] = json.dumps(json.loads(lines[line]) | {key: value}).encode() + b"\n"
    for data in (b"".join(lines), VERSION_1[:place] + noise + VERSION_1[place + 1 :]):
        try:
            journal = opened(path, data)
        except ValueError as error:
            assert str(error).startswith(str(path))  # noqa: PT017
        else:
            before = [answer.label for answer in journal.answers("y")]
            assert all(isinstance(name, str) and name for name in journal.classes("y"))
            add(journal, "next")
            assert labels(path) == [*before, "next"]


def test_a_file_deleted_during_a_sitting_comes_back_whole(path):
    journal = opened(path, VERSION_1)
    path.unlink()
    add(journal, "b")
    assert labels(path) == ["é", "b"]


def test_answers_that_arrive_from_elsewhere_are_set_aside(path):
    journal = opened(path, VERSION_1)
    add(opened(path), "theirs")
    add(journal, "ours")
    (aside,) = path.parent.glob("*.replaced-*")
    assert (labels(path), labels(aside)) == (["é", "ours"], ["é", "theirs"])
