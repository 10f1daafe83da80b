"""The textbooks' figures, from the same functions that draw the gallery."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

textbook = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "textbook_gallery.py"))
)


def test_four_by_three():
    expected = [0.852, 0.908, 0.958, 0, 0.802, 0, 0.700, 0, 0.745, 0.695, 0.651, 0.428]
    assert textbook.four_by_three()[1].values == pytest.approx(expected, abs=6e-4)


def test_cliff():
    returns = textbook.cliff(400)
    assert returns["Q-learning"][400:].mean() == pytest.approx(-50, abs=3)
    assert returns["SARSA"][400:].mean() == pytest.approx(-28, abs=3)


def test_windy():
    lengths = textbook.windy(100)
    assert lengths.min() == 15
    assert lengths[:, -20:].mean() < 0.1 * lengths[:, 0].mean()


def test_dyna_maze():
    near_optimal = {n: np.argmax(lengths < 25) + 1 for n, lengths in textbook.dyna_maze(300).items()}
    assert near_optimal[0] == pytest.approx(25, abs=6)
    assert near_optimal[5] == pytest.approx(5, abs=2)
    assert near_optimal[50] == pytest.approx(3, abs=1)


def test_maximization_bias():
    shares = textbook.maximization_bias(3000)
    assert shares["Q-learning"].max() == pytest.approx(0.95, abs=0.03)
    assert shares["Q-learning"][-10:].mean() == pytest.approx(0.12, abs=0.025)
    assert shares["Double Q-learning"][-10:].mean() == pytest.approx(0.065, abs=0.02)


def test_deep_sea():
    returns = textbook.deep_sea(5, size=16, episodes=400)
    assert returns["posterior sampling"][-50:].mean() > 0.7
    assert returns["ε-greedy Q-learning"].max() < 0.5
