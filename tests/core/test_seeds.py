import numpy as np
import pytest

from gymloom.core.seeds import resolve_seed


@pytest.mark.parametrize("seed", [0, np.int64(7), 2**64 - 1])
def test_a_whole_seed_is_kept(seed):
    assert resolve_seed(seed) == seed


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_a_generator_gives_its_own_sequence_of_seeds(make):
    generator = make(0)
    assert resolve_seed(generator) == resolve_seed(make(0)) != resolve_seed(generator)


@pytest.mark.parametrize("seed", [-1, 0.5, "1", 2**64, [1]])
def test_a_bad_seed_is_refused_by_name(seed):
    with pytest.raises(ValueError, match="layout_seed"):
        resolve_seed(seed, "layout_seed")
