import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

from gymloom.learners.neural import NextTokenModel  # noqa: E402

SMALL = {"hidden_size": 16, "context": 8, "max_epochs": 40, "learning_rate": 0.05, "random_state": 0}


@pytest.mark.parametrize(
    ("data", "prompt", "expected"),
    [
        ("aab" * 40, "aa", "baab"),
        (["aab" * 20, "aabaa", "", "b"], "ba", "abaa"),
        ([["to", "to", "be"] * 30], ["to", "to"], ["be", "to", "to", "be"]),
        (np.tile([1, 1, 3], 30), np.array([1, 1]), [3, 1, 1, 3]),
        (torch.tensor([[1, 1, 3] * 10] * 3), [1, 1], [3, 1, 1, 3]),
    ],
)
def test_it_learns_a_pattern_that_a_bigram_cannot(data, prompt, expected, tmp_path):
    NextTokenModel(**SMALL).fit(data).save(tmp_path / "model.npz")
    assert NextTokenModel.load(tmp_path / "model.npz").sample(prompt, 4, temperature=0) == expected


@pytest.mark.parametrize("context", [1, 2, 64])
def test_perplexity_and_samples_of_a_known_table(context):
    table = nn.Embedding.from_pretrained(torch.tensor([[0.9, 0.1], [0.5, 0.5]]).log(), freeze=False)
    model = NextTokenModel(table, context=context, max_epochs=0).fit("ab")
    assert model.perplexity(["aaba", "bb"]) == pytest.approx((0.9 * 0.1 * 0.5 * 0.5) ** -0.25)
    np.testing.assert_allclose(model.next_probabilities("ba"), [0.9, 0.1], rtol=1e-6)
    assert model.sample("a", 1000, random_state=0).count("a") == pytest.approx(833, abs=70)


def test_mistakes_are_named():
    peeking = nn.Sequential(nn.Embedding(2, 2), nn.LSTM(2, 2, batch_first=True, bidirectional=True))
    with pytest.raises(ValueError, match="later tokens"):
        NextTokenModel(peeking).fit("abab")
    with pytest.raises(ValueError, match=r"expected \(2, 64, 3\)"):
        NextTokenModel(nn.Embedding(3, 2)).fit("abc")
    with pytest.raises(ValueError, match="no sequence has two tokens"):
        NextTokenModel().fit(["a", "b"])
    with pytest.raises(ValueError, match="'z' is not in the vocabulary"):
        NextTokenModel(max_epochs=0).fit("ab").perplexity("az")
