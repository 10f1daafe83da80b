import pytest

from gymloom.labeler.classes import Classes


def test_a_class_named_with_a_number_is_its_own_key():
    assert Classes(["None", "1", "0", "-1", " none "]).by_key() == {
        "2": "None",
        "1": "1",
        "0": "0",
        "3": "-1",
    }


def test_whole_numbers_that_pandas_wrote_keep_their_keys():
    assert Classes(["0.0", "1.0", "1"]).by_key() == {"0": "0.0", "1": "1.0"}


def test_lookalikes_leave_signs_and_decimals_apart():
    assert Classes(["Bug", "bug.", "1", "-1", "1.5", "15", "C", "C++"]).lookalikes() == [["Bug", "bug."]]


def test_a_column_of_free_text_is_not_taken_for_labels():
    with pytest.raises(ValueError, match="more than 500 classes"):
        Classes(map(str, range(501)))
