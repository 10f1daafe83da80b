import numpy as np
import pytest
from sklearn import naive_bayes

from gymloom.data import load_dataset
from gymloom.learners import GaussianNB


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "moons"])
def test_it_agrees_with_scikit_learn(name):
    X, y = load_dataset(name)
    ours, peer = GaussianNB().fit(X, y), naive_bayes.GaussianNB().fit(X, y)
    np.testing.assert_allclose(ours.var_, peer.var_)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-9)


def test_weights_and_given_priors_agree_with_scikit_learn():
    X, y = load_dataset("iris")
    weights = np.random.default_rng(0).random(len(y))
    ours, peer = (
        kind(priors=[0.1, 0.2, 0.7]).fit(X, y, weights) for kind in (GaussianNB, naive_bayes.GaussianNB)
    )
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-7)
    with pytest.raises(ValueError, match="sum to 1"):
        GaussianNB(priors=[1, 1, 1]).fit(X, y)


def test_refitting_on_samples_recovers_the_model():
    X, y = load_dataset("wine")
    model = GaussianNB().fit(X, np.array(["a", "b", "c"])[y])
    again = GaussianNB().fit(*model.sample(60_000, random_state=0))
    assert again.classes_.tolist() == ["a", "b", "c"]
    for name in "class_prior_", "theta_", "var_":
        np.testing.assert_allclose(getattr(again, name), getattr(model, name), rtol=0.05)


def test_with_only_constant_columns_the_priors_decide():
    model = GaussianNB().fit(np.full((40, 2), 0.1), np.arange(40) < 10)
    assert model.predict_proba([[0.1, 0.1]])[0] == pytest.approx([0.75, 0.25])
