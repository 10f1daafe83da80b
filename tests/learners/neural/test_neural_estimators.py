import copy
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

from gymloom.data import load_dataset, task_stream  # noqa: E402
from gymloom.learners import neural, run_stream  # noqa: E402

SMALL = {"max_epochs": 5, "hidden": 8, "learning_rate": 0.05, "batch_size": 64, "random_state": 0}
MINUS_ONE = {"check_classifiers_classes": "the check uses -1 as a class, and here it marks the target's rows"}
EXEMPTIONS = [
    (neural.Autoencoder(**SMALL), {}),
    (neural.TransferClassifier(**SMALL), {}),
    (neural.DANNClassifier(**SMALL), MINUS_ONE),
    (neural.MultiTaskNetwork(**SMALL), {}),
    (neural.StreamNetwork(**SMALL), {}),
]
every_model = pytest.mark.parametrize(
    "model", [pair[0] for pair in EXEMPTIONS], ids=lambda m: type(m).__name__
)
Y = np.arange(41) % 2
X = np.random.default_rng(0).normal(size=(41, 4)) + 3 * Y[:, None]
IMAGES, DIGITS = (
    load_dataset("digits")[0][:129].reshape(-1, 1, 8, 8).astype(np.uint8),
    load_dataset("digits")[1][:129],
)


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.drop, self.fc = (
            nn.Conv2d(1, 3, 3),
            nn.BatchNorm2d(3),
            nn.Dropout(0.1),
            nn.Linear(108, 12),
        )

    def forward(self, X):
        return self.fc(self.drop(self.norm(self.conv(X)).relu()).view(len(X), -1))


def answer(model, X):
    return getattr(
        model, next(name for name in ("predict_proba", "predict", "transform") if hasattr(model, name))
    )(X)


@pytest.mark.parametrize(("model", "exemptions"), EXEMPTIONS, ids=lambda m: type(m).__name__)
def test_scikit_learns_checks_fail_only_where_exempt(model, exemptions):
    results = check_estimator(model, expected_failed_checks=exemptions, on_skip=None)
    assert {result["check_name"] for result in results if result["status"] == "xfail"} == set(exemptions)
    check_dataframe_column_names_consistency(type(model).__name__, model)


@every_model
def test_the_global_generators_are_left_alone(model):
    def states():
        return random.getstate(), torch.get_rng_state().tolist(), str(np.random.get_state())  # noqa: NPY002

    before = states()
    for seed in (lambda: 0, lambda: np.random.default_rng(0)):
        answers = [answer(clone(model).set_params(random_state=seed()).fit(X, Y), X) for _ in range(2)]
        np.testing.assert_array_equal(*answers)
    assert states() == before
    # As in scikit-learn, None takes its seed from NumPy's.
    clone(model).set_params(random_state=None).fit(X, Y)
    assert states()[:2] == before[:2]


@every_model
def test_saving_and_loading_change_nothing(model, tmp_path):
    frame, labels = pd.DataFrame(X, columns=list("abcd")), np.where(Y, "yes", "no")
    fitted = clone(model).fit(frame, labels)
    fitted.save(tmp_path / "model.npz")
    loaded = type(model).load(tmp_path / "model.npz")
    np.testing.assert_array_equal(answer(loaded, frame), answer(fitted, frame))
    assert (loaded.score(frame, labels), loaded.history_) == (fitted.score(frame, labels), fitted.history_)
    with pytest.raises(ValueError, match=f"holds {type(model).__name__}, not MAML"):
        neural.MAML.load(tmp_path / "model.npz")


def test_your_own_module_is_passed_again_to_load(tmp_path):
    path, model = (
        tmp_path / "model.npz",
        neural.TransferClassifier(Convolutional(), train="all", max_epochs=1),
    )
    model.fit(torch.tensor(IMAGES), DIGITS).save(path)
    loaded = neural.TransferClassifier.load(path, body=Convolutional())
    np.testing.assert_array_equal(loaded.predict_proba(IMAGES), model.predict_proba(IMAGES))
    with pytest.raises(ValueError, match="pass body="):
        neural.TransferClassifier.load(path)
    with pytest.raises(ValueError, match="don't fit this module"):
        neural.TransferClassifier.load(path, body=nn.Flatten())


def test_weights_that_do_not_fit_leave_the_module_as_it_was(tmp_path):
    neural.save_weights(nn.Linear(3, 2), tmp_path / "weights.npz")
    bias = (other := nn.Linear(4, 2)).bias.tolist()
    with pytest.raises(ValueError, match="don't fit"):
        neural.load_weights(other, tmp_path / "weights.npz")
    assert other.bias.tolist() == bias


@every_model
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rate": 1e9}, "diverged"),
        ({"learning_rate": 1e30}, "diverged"),
        ({"batch_size": 0}, "batch_size"),
        ({"device": "gpu"}, "device 'gpu'"),
        ({"device": "meta"}, "device 'meta'"),
        ({"learning_rat": 1}, "Invalid parameter 'learning_rat'"),
    ],
)
def test_a_bad_setting_is_named(model, settings, message):
    model = clone(model)
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(X, np.arange(41) % 3)
    assert not model.__sklearn_is_fitted__()


def test_a_missing_pytorch_names_the_extra():
    program = "import sys; sys.modules['torch'] = None; import gymloom.learners.neural"
    assert (
        "needs the 'deep' extra"
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )


def test_early_stopping_keeps_the_best_epoch(capsys):
    model = neural.StreamNetwork(patience=3, max_epochs=10**6, validation_fraction=0.5, random_state=0)
    noise = np.random.default_rng(0).integers(2, size=41)
    losses = model.set_params(progress_bar=True).fit(X, noise).history_["validation_loss"]
    assert len(losses) == len(model.history_["loss"]) == np.argmin(losses) + 4
    assert "StreamNetwork" in capsys.readouterr().err
    longer = clone(model).set_params(patience=4).fit(X, noise)
    assert np.argmin(longer.history_["validation_loss"]) == np.argmin(losses)
    np.testing.assert_array_equal(longer.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("train", "changed"),
    [
        ("head", set()),
        ("fc", {"fc.weight", "fc.bias"}),
        (["conv", "norm.bias"], {"conv.weight", "conv.bias", "norm.bias"}),
        ("all", set(Convolutional().state_dict())),
    ],
)
def test_what_is_frozen_stays_bit_for_bit(train, changed):
    before = copy.deepcopy((body := Convolutional()).state_dict())
    model = neural.TransferClassifier(body, train=train, max_epochs=2, weight_decay=0.1).fit(IMAGES, DIGITS)
    assert {
        name for name, now in model.body_.state_dict().items() if not torch.equal(now, before[name])
    } == changed
    torch.testing.assert_close(body.state_dict(), before, rtol=0, atol=0)
    assert all(weight.requires_grad for weight in body.parameters())


class Tabular(nn.Module):
    def __init__(self):
        super().__init__()
        self.category, self.numbers = nn.Embedding(2, 3), nn.Linear(4, 3)

    def forward(self, X):
        return self.category(X[:, 0].long()) + self.numbers(X[:, 1:])


@pytest.mark.parametrize(("body", "rows"), [(Tabular(), np.c_[Y, X]), (nn.Embedding(2, 8), Y[:, None])])
def test_a_body_may_embed_some_columns_or_all(body, rows):
    classifier = neural.TransferClassifier(body, train="all", body_rate=1, max_epochs=400, random_state=0)
    assert classifier.fit(rows, Y).score(rows, Y) == 1


def test_the_head_reads_the_chosen_layer():
    model = neural.TransferClassifier(body := Convolutional().double(), layer="conv", max_epochs=1).fit(
        IMAGES, DIGITS
    )
    logits = model.network_.head(body.conv(torch.tensor(IMAGES).double()).flatten(1))
    np.testing.assert_allclose(model.predict_proba(IMAGES), logits.softmax(1).detach().numpy())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (neural.TransferClassifier(Convolutional(), train=["fc.wieght"]), "did you mean 'fc.weight'"),
        (neural.TransferClassifier(Convolutional(), layer="cnov"), "did you mean 'conv'"),
        (neural.TransferClassifier(nn.Linear(5, 2)), r"can't take inputs of shape \(2, 1, 8, 8\)"),
        (neural.TransferClassifier(neural.Autoencoder()), "must be a torch.nn.Module"),
        (neural.Autoencoder(decoder=nn.Linear(32, 9)), "decoder gives rows of shape"),
        (neural.MultiTaskNetwork(Convolutional(), sharing="hierarchical"), "layers must name"),
        (neural.StreamNetwork(Convolutional()), "for 10 classes"),
    ],
)
def test_a_module_that_does_not_fit_is_named(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(IMAGES, DIGITS)


@pytest.mark.parametrize("kind", ["plain", "denoising", "masked"])
def test_an_autoencoder_rebuilds_images_better_than_their_mean(kind):
    model = neural.Autoencoder(Convolutional().double(), kind=kind, max_epochs=25, random_state=0).fit(IMAGES)
    rebuilt = model.inverse_transform(model.transform(IMAGES))
    assert np.mean((rebuilt - IMAGES) ** 2) < 0.8 * IMAGES.var(axis=0).mean()


@pytest.mark.parametrize("sharing", ["hard", "soft", "hierarchical", "shared_private"])
def test_tasks_of_mixed_kinds_and_sizes_on_your_own_body(sharing):
    body = nn.Sequential(nn.LazyLinear(8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 8), nn.Tanh())
    table = pd.DataFrame({"side": np.where(Y, "far", "near"), "size": 5000 + 100 * X[:, 0]})
    table.loc[:20, "side"] = None
    layers = ["2", "4"] if sharing == "hierarchical" else None
    model = neural.MultiTaskNetwork(
        body, sharing=sharing, layers=layers, learning_rate=0.03, max_epochs=30, random_state=0
    )
    assert (model.fit(X, table).task_scores(X, table) > 0.8).all()
    sides, sizes = model.predict(X).T
    assert sides.tolist() == np.take(model.classes_[0], model.class_probabilities(X)[0].argmax(1)).tolist()
    assert sizes.mean() == pytest.approx(table["size"].mean(), rel=0.02)


def test_the_soft_penalty_ties_the_bodies():
    def distance(strength):
        model = neural.MultiTaskNetwork(sharing="soft", strength=strength, **SMALL).set_params(max_epochs=30)
        first, second = model.fit(X, X[:, :2]).network_.bodies
        return (first.hidden1[0].weight - second.hidden1[0].weight).norm()

    assert distance(10) < distance(0) / 10


def test_ewc_lessens_a_streams_forgetting():
    learner, tasks = (
        neural.StreamNetwork(learning_rate=0.01, random_state=0),
        task_stream("digits", n_tasks=3),
    )
    plain, held = (run_stream(learner, tasks, ewc=ewc, epochs=2) for ewc in (False, True))
    assert held[-1, 0] > plain[-1, 0] + 0.05


def test_partial_fit_starts_from_the_modules_weights_and_copies_whole():
    line = nn.Linear(4, 2).double()
    learner = neural.StreamNetwork(
        line, optimizer="sgd", learning_rate=0.1, batch_size=len(X), random_state=0
    )
    learner.partial_fit(X, Y, classes=[0, 1])
    nn.functional.cross_entropy(line(torch.tensor(X)), torch.tensor(Y)).backward()
    torch.testing.assert_close(learner.network_.weight, line.weight - 0.1 * line.weight.grad)
    twin = copy.deepcopy(learner.consolidate(X))
    first, second = (one.partial_fit(X, 1 - Y, ewc=True).predict_proba(X) for one in (learner, twin))
    np.testing.assert_array_equal(first, second)
    with pytest.raises(ValueError, match="the label 2 is not among"):
        learner.partial_fit(X, Y + 1)
