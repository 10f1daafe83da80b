import numpy as np
import pytest
from scipy.stats import norm
from sklearn.base import is_regressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gymloom.data import load_shift
from gymloom.learners import ImportanceWeighted, LinearRegression, LogisticRegression, PriorShift


def test_the_weights_are_the_true_density_ratio_with_mean_one():
    rng = np.random.default_rng(0)
    source, target = rng.normal(0, 1, 20_000), rng.normal(0.8, 0.6, 9000)
    model = ImportanceWeighted().fit(np.r_[source, target][:, None], np.r_[source > 0, np.full(9000, -1)])
    truth = norm.pdf(source, 0.8, 0.6) / norm.pdf(source)
    assert model.weights_.mean() == pytest.approx(1)
    np.testing.assert_allclose(model.weights_, truth, atol=0.12)
    assert model.effective_size_ == pytest.approx(truth.sum() ** 2 / (truth @ truth), rel=0.05)


@pytest.mark.parametrize("marker", [-1, np.nan])
def test_a_weighted_line_follows_the_curve_where_the_target_is(marker):
    rng = np.random.default_rng(0)
    source, target = rng.normal(0, 1, 5000), rng.normal(1, 0.3, 5000)
    model = ImportanceWeighted(LinearRegression()).fit(
        np.r_[source, target][:, None], np.r_[source**2, np.full(5000, marker)]
    )
    assert is_regressor(model)
    assert model.estimator_.coef_[0] == pytest.approx(2, abs=0.1)


def test_with_nan_as_the_marker_minus_one_is_a_value():
    model = ImportanceWeighted(LinearRegression()).fit([[0], [1], [2], [1]], [-1, 0, 1, np.nan])
    assert len(model.weights_) == 3


def test_power_zero_is_no_weighting_and_pipelines_get_the_weights():
    X, y = load_shift("covariate").unlabelled_target()
    member = make_pipeline(StandardScaler(), LogisticRegression())
    flat, weighted = (ImportanceWeighted(member, power=power).fit(X, y) for power in (0, 1))
    np.testing.assert_allclose(flat.predict_proba(X), member.fit(X[y >= 0], y[y >= 0]).predict_proba(X))
    assert np.abs(weighted.predict_proba(X) - flat.predict_proba(X)).max() > 0.2
    with pytest.raises(TypeError, match="takes no sample_weight"):
        ImportanceWeighted(KNeighborsClassifier()).fit(X, y)


def test_domains_that_do_not_overlap_warn_that_few_rows_count():
    shift = load_shift("prior")
    X, y = shift._replace(X_target=shift.X_target + 30).unlabelled_target()
    with pytest.warns(UserWarning, match="overlap"):
        assert np.isfinite(ImportanceWeighted().fit(X, y).weights_).all()


def test_em_finds_the_targets_shares_and_bayes_posterior():
    shift = load_shift("prior", n_rows=20_000)
    model = PriorShift().fit(*shift.unlabelled_target())
    assert model.source_prior_ == pytest.approx([0.8, 0.2], abs=0.01)
    assert model.target_prior_ == pytest.approx([0.15, 0.85], abs=0.02)
    log_odds = 1.2 * shift.X_target.sum(axis=1) - 1.44 + np.log(0.85 / 0.15)
    np.testing.assert_allclose(
        model.predict_proba(shift.X_target)[:, 1], 1 / (1 + np.exp(-log_odds)), atol=0.05
    )


def test_with_no_target_rows_prior_shift_changes_nothing():
    X, y = load_shift("prior")[:2]
    np.testing.assert_allclose(
        PriorShift().fit(X, y).predict_proba(X), LogisticRegression().fit(X, y).predict_proba(X)
    )
