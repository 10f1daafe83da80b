"""Ctrl-C, threads, a full disk and damaged files."""

import copy
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import count, repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

from gymloom.core.archive import read_archive, write_archive  # noqa: E402
from gymloom.data import FewShotTasks, SineTasks  # noqa: E402
from gymloom.learners import neural  # noqa: E402

Y = np.arange(40) % 2
X = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32) + Y[:, None].astype(np.float32)


def mixed_module():
    """One part is frozen and one is in evaluation mode, as a user may have left them."""
    module = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Linear(6, 2))
    module[0].bias.requires_grad_(False)
    module[2].eval()
    return module


def condition(module):
    """All that a call might disturb."""
    return (
        [
            (part.training, len(part._forward_hooks), len(part._forward_pre_hooks))
            for part in module.modules()
        ],
        [(id(weight), weight.requires_grad, weight.grad) for weight in module.parameters()],
        [values.tolist() for values in module.state_dict().values()],
        torch.get_rng_state().tolist(),
        (torch.is_grad_enabled(), torch.backends.mha.get_fastpath_enabled()),
    )


@pytest.fixture
def press():
    """Sends the real signal, which the code holds back at some places."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda *_: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


FITS = {
    "Autoencoder": lambda module: (neural.Autoencoder(module), X),
    "TransferClassifier": lambda module: (neural.TransferClassifier(module, train="all", layer="1"), X, Y),
    "DANNClassifier": lambda module: (neural.DANNClassifier(module), X, np.r_[Y[:20], [-1] * 20]),
    "MultiTaskNetwork": lambda module: (neural.MultiTaskNetwork(module, sharing="soft"), X, np.c_[Y, Y]),
    "StreamNetwork": lambda module: (neural.StreamNetwork(module), X, Y),
    "MAML": lambda module: (neural.MAML(module, steps_per_epoch=1), FewShotTasks(X, Y, 2)),
    "UpdateRule": lambda module: (neural.UpdateRule(horizon=2), neural.network_problems(module, X, Y)),
    "NextTokenModel": lambda module: (neural.NextTokenModel(hidden_size=4), "abcabc"),
}


@pytest.mark.parametrize("make", FITS.values(), ids=FITS)
def test_ctrl_c_in_a_fit_leaves_the_last_fit_and_your_module(make, ctrl_c, press):
    model, *data = make(module := mixed_module())
    network = model.set_params(max_epochs=1).fit(*data).network_
    before = condition(module), condition(network)
    with ctrl_c(0.05):
        signal.signal(signal.SIGALRM, press)
        model.set_params(max_epochs=10**9).fit(*data)
    assert (condition(module), condition(model.network_)) == before


def interrupt(module, after):
    """Ctrl-C at a known place: in the middle of this forward pass, counting from 0."""
    calls = count()

    def hook(*_):
        if next(calls) == after:
            raise KeyboardInterrupt

    module.register_forward_hook(hook)


@pytest.mark.parametrize("after", range(4))
def test_ctrl_c_leaves_a_module_that_was_lent_as_it_was(after):
    module, tasks = mixed_module(), FewShotTasks(X, Y, 2).sample(3, 0)
    interrupt(module[1], after)
    before = condition(module)
    with pytest.raises(KeyboardInterrupt):
        neural.EWC(module).consolidate(repeat(X))
    assert condition(module) == before
    interrupt(module[1], after)
    before = condition(module)
    with pytest.raises(KeyboardInterrupt):
        neural.maml_loss(module, tasks, inner_steps=5)
    assert condition(module) == before


@pytest.mark.parametrize("after", range(1, 10, 2))
def test_ctrl_c_while_pytorch_swaps_the_weights_leaves_the_real_ones(after, press):
    class Table(dict):
        def __setitem__(self, name, value):
            super().__setitem__(name, value)
            if next(writes) == after:
                press()

    module, writes = mixed_module(), count()
    module[1]._parameters = Table(module[1]._parameters)
    before = condition(module)
    with pytest.raises(KeyboardInterrupt):
        neural.fisher_diagonal(module, [X] * 10)
    assert condition(module) == before


def test_ctrl_c_in_partial_fit_leaves_no_gradient_for_the_next_step(press):
    learner = neural.StreamNetwork(mixed_module(), random_state=0).partial_fit(X, Y, [0, 1])
    with learner.network_[0].weight.register_hook(press), pytest.raises(KeyboardInterrupt):
        learner.partial_fit(X, Y)
    assert not any(part.training for part in learner.network_.modules())
    assert all(weight.grad is None for weight in learner.network_.parameters())


def test_threads_get_what_each_would_get_alone():
    module, waves = mixed_module(), SineTasks().sample(50, 0)
    maml = neural.MAML(max_epochs=0, random_state=0).fit(SineTasks())
    jobs = 3 * [
        lambda: neural.StreamNetwork(mixed, max_epochs=10, random_state=0).fit(X, Y).predict_proba(X),
        lambda: neural.fisher_diagonal(module, [X] * 5, n_draws=2)["1.weight"].numpy(),
        lambda: maml.query_losses(waves, 5),
    ]
    mixed, before = copy.deepcopy(module), condition(module)
    with ThreadPoolExecutor(len(jobs)) as pool:
        together = list(pool.map(lambda job: job(), jobs))
    assert condition(module) == before
    np.testing.assert_equal(together, 3 * [job() for job in jobs[:3]])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A file, and what its learner would predict after one more batch."""
    path = tmp_path_factory.mktemp("saved") / "learner.npz"
    learner = neural.StreamNetwork(hidden=3, random_state=0).partial_fit(X, Y, [0, 1]).consolidate(X)
    learner.save(path)
    return path, learner.partial_fit(X, 1 - Y).predict_proba(X)


def test_a_full_disk_leaves_the_earlier_file(tmp_path, full_disk):
    learner, path = neural.StreamNetwork(max_epochs=1).fit(X, Y), tmp_path / "model.npz"
    path.write_bytes(b"earlier")
    for save in (learner.save, lambda path: neural.save_weights(learner.network_, path)):
        with full_disk(500), pytest.raises(OSError, match="too large"):
            save(path)
        assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"model.npz": b"earlier"}


def carried_on(path):
    """The predictions after one more batch; None if the file is refused by name."""
    try:
        learner = neural.StreamNetwork.load(path)
    except ValueError as error:
        if path.name not in str(error):
            raise
        return None
    return learner.partial_fit(X, 1 - Y).predict_proba(X)


@given(st.data())
def test_damaged_bytes_are_refused_or_change_nothing(saved, data):
    path, expected = saved
    content = bytearray(path.read_bytes())
    at = data.draw(st.integers(1, len(content)))
    content[-at] ^= data.draw(st.integers(1, 255))
    (damaged := path.with_name("damaged.npz")).write_bytes(
        data.draw(st.sampled_from([content, content[:-at]]))
    )
    assert (found := carried_on(damaged)) is None or np.array_equal(found, expected)


@given(st.data(), st.sampled_from([None, np.zeros(7), np.zeros((2, 5, 5)), np.array(["text"])]))
def test_a_missing_or_misshapen_array_is_refused(saved, data, wrong):
    header, arrays = read_archive(saved[0])
    arrays[data.draw(st.sampled_from(sorted(arrays)))] = wrong
    damaged = saved[0].with_name("damaged.npz")
    write_archive(damaged, header, {name: array for name, array in arrays.items() if array is not None})
    assert carried_on(damaged) is None


@pytest.mark.parametrize("field", ["neural", "arguments", "code", "facts", "arrays"])
@pytest.mark.parametrize("wrong", [None, 7, {"predict": 1}])
def test_a_damaged_header_is_refused(saved, field, wrong):
    (header, arrays), damaged = read_archive(saved[0]), saved[0].with_name("damaged.npz")
    write_archive(damaged, {**header, field: wrong}, arrays)
    assert carried_on(damaged) is None
