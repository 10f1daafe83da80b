"""The tests' own modules take their first weights from PyTorch's global generator, some at import."""

from importlib.util import find_spec

import pytest


def seed_torch():
    if find_spec("torch"):
        import torch

        torch.manual_seed(0)


seed_torch()
seeded = pytest.fixture(autouse=True, name="seeded")(seed_torch)
