"""Models with no single right answer must score as scikit-learn's do, on five real datasets."""

import numpy as np
import pytest
from sklearn import cluster, ensemble, mixture, tree
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from gymloom import learners
from gymloom.data import load_dataset

real_data = pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])


def classification(name):
    X, y = load_dataset(name)
    return X[:900], (y > np.median(y) if name == "diabetes" else y)[:900]


def regression(name):
    """The tables of classes become regressions of their most varied column on the rest."""
    X, y = load_dataset(name)
    target = X.std(axis=0).argmax()
    return (X, y) if name == "diabetes" else (np.delete(X, target, axis=1)[:600], X[:600, target])


def assert_no_worse(peer, settings, X, y, slack=0.01):
    """Over paired splits, we may fall short by `slack` and by two standard errors of the gap."""
    gaps, n_splits = [], 40 if X.size < 5000 else 10  # a small table's scores are noisier, and cheaper
    for seed in range(n_splits):
        X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, random_state=seed)
        ours, theirs = (
            kind(**settings, random_state=seed).fit(X_train, y_train).score(X_test, y_test)
            for kind in (getattr(learners, peer.__name__), peer)
        )
        gaps.append(ours - theirs if y.any() else (ours - theirs) / abs(theirs))
    assert np.mean(gaps) > -slack - 2 * np.std(gaps, ddof=1) / n_splits**0.5


@real_data
@pytest.mark.parametrize(
    ("peer", "settings"),
    [
        (tree.DecisionTreeClassifier, {}),
        (tree.DecisionTreeClassifier, {"criterion": "entropy", "min_samples_leaf": 3}),
        (ensemble.BaggingClassifier, {"n_estimators": 8}),
        (ensemble.RandomForestClassifier, {"n_estimators": 20}),
        (ensemble.AdaBoostClassifier, {"n_estimators": 20}),
    ],
)
def test_classifiers(name, peer, settings):
    assert_no_worse(peer, settings, *classification(name))


@real_data
@pytest.mark.parametrize(
    ("peer", "settings"),
    [
        (tree.DecisionTreeRegressor, {"min_samples_leaf": 3}),
        (ensemble.BaggingRegressor, {"n_estimators": 8}),
        (ensemble.RandomForestRegressor, {"n_estimators": 12, "max_features": 0.5}),
    ],
)
def test_regressors(name, peer, settings):
    assert_no_worse(peer, settings, *regression(name))


@real_data
@pytest.mark.parametrize(
    ("peer", "settings"),
    [(cluster.KMeans, {"n_clusters": 5}), (mixture.GaussianMixture, {"n_components": 3, "reg_covar": 0.1})],
)
def test_unsupervised_models(name, peer, settings):
    X = scale(classification(name)[0])
    assert_no_worse(peer, settings, X, np.zeros(len(X)))
