"""Random forests: bagged trees that try a random subset of the features at each split."""

from gymloom.core.seeds import Seed
from gymloom.learners.ensemble.bagging import ClassifierBag, Metric, RegressorBag
from gymloom.learners.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor

TREE_SETTINGS = (
    "criterion",
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
)


class RandomForestClassifier(ClassifierBag):
    """The mean of the trees' class shares. It takes DecisionTreeClassifier's settings and BaggingClassifier's."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        class_weight: str | dict | None = None,
        max_samples: float | None = None,
        bootstrap: bool = True,
        oob_score: bool | Metric = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_estimators, self.class_weight = n_estimators, class_weight
        self.criterion, self.max_depth, self.max_features = criterion, max_depth, max_features
        self.min_samples_split, self.min_samples_leaf = min_samples_split, min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_samples, self.bootstrap, self.oob_score = max_samples, bootstrap, oob_score
        self.n_jobs, self.random_state = n_jobs, random_state

    def _template(self) -> DecisionTreeClassifier:
        return DecisionTreeClassifier(**{name: getattr(self, name) for name in TREE_SETTINGS})


class RandomForestRegressor(RegressorBag):
    """The mean of the trees' predictions. It takes DecisionTreeRegressor's settings and BaggingRegressor's."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_samples: float | None = None,
        bootstrap: bool = True,
        oob_score: bool | Metric = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion, self.max_depth, self.max_features = criterion, max_depth, max_features
        self.min_samples_split, self.min_samples_leaf = min_samples_split, min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_samples, self.bootstrap, self.oob_score = max_samples, bootstrap, oob_score
        self.n_jobs, self.random_state = n_jobs, random_state

    def _template(self) -> DecisionTreeRegressor:
        return DecisionTreeRegressor(**{name: getattr(self, name) for name in TREE_SETTINGS})
