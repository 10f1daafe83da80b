import pytest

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
    journal.add_answer("y", label, False, 9, None, {"x": "line\nbreak\u2028"})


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
    ],
)
def test_a_newer_foreign_or_damaged_file_is_refused_and_left_alone(path, data, message):
    path.write_bytes(data)
    with pytest.raises(ValueError, match=message), Journal(path).locked(path):
        pass
    assert path.read_bytes() == data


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
