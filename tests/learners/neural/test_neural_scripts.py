"""Quick versions of the studies and the examples in scripts/."""

import importlib
from functools import partial
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "scripts")
    return lambda name: importlib.import_module(f"neural_{name}")


@pytest.mark.parametrize(
    ("study", "effort", "n_seeds", "methods"),
    [
        ("pretraining", {"epochs": 40}, 4, ["masked"]),
        ("sharing", {"epochs": 100}, 3, ["hard", "soft", "hierarchical", "shared_private"]),
        ("domains", {"epochs": 150}, 6, ["DANN"]),
    ],
)
def test_a_method_scores_above_its_baseline(script, study, effort, n_seeds, methods):
    gains = script("gains")
    scores = gains.over_seeds(partial(gains.STUDIES[study].trial, **effort), n_seeds)
    baseline = next(iter(scores.values()))
    assert [method for method in methods if scores[method].mean() <= baseline.mean()] == []
    assert gains.draw({study: scores}).axes[0].get_title() == study


def test_the_token_model_beats_a_bigram_count(script):
    for seed in range(2):
        perplexity = script("gains").tokens(seed, epochs=3, n_characters=30_000)
        assert perplexity["LSTM"] < 0.8 * perplexity["bigram"]


def test_maml_beats_joint_training_and_gains_from_more_steps(script):
    errors = script("gains").sines(0, epochs=15)
    for method in ("MAML", "first order"):
        assert errors[method][10] < errors[method][1] < 0.6 * errors["joint"][1]


def test_the_learned_optimizer_beats_tuned_adam(script):
    losses = script("gains").quadratics(0)
    assert losses["learned"][-1] < losses["tuned Adam"][-1]


def test_an_encoder_gives_the_labeling_environment_its_features(script):
    assert script("labeling").trial(0, epochs=10)["encoder"] > 0.7


def test_a_maml_start_learns_a_streams_tasks_sooner_than_a_random_one(script):
    best = {name: np.max(runs, axis=0)[0] for name, runs in script("task_stream").trial(0, epochs=2).items()}
    assert best["MAML"] > best["scratch"]


def test_the_grid_stream_example_scores_every_task_after_each(script):
    pytest.importorskip("stable_baselines3")
    returns = script("grid_stream").returns(1e4, 0, 512)
    assert returns.shape == (4, 4)
    assert np.isfinite(returns).all()
