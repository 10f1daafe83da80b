from .active.learner import ActiveLearner as ActiveLearner
from .linear.logistic import LogisticRegression as LogisticRegression
