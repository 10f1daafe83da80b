import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

SCRIPTS = Path(__file__).parents[2] / "scripts"
GAINS = runpy.run_path(str(SCRIPTS / "learners_gains.py"))


@pytest.mark.parametrize("name", GAINS["TRIALS"])
def test_each_method_beats_its_plain_baseline_over_paired_seeds(name):
    plain, method, least_gain, _ = GAINS["summarise"](name)
    assert method > plain
    assert least_gain > 0


def test_the_gallery_draws_the_pictures_that_the_docs_show(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["learners_gallery.py", str(tmp_path)])
    runpy.run_path(str(SCRIPTS / "learners_gallery.py"), run_name="__main__")
    page, pictures = (
        (SCRIPTS.parent / "docs" / "learners.md").read_text(),
        list(tmp_path.iterdir()),
    )
    assert len(pictures) == page.count("](images/") > 0
    for picture in pictures:
        assert f"images/{picture.name}" in page
        assert np.std(imread(picture)) > 0.05
