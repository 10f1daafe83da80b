import csv
import os
import shutil
import subprocess

import gymnasium as gym
import numpy as np
import pytest

from gymloom.agents import QLearning, TabularAgent, evaluate
from gymloom.benchmark import compare, read_experiment, tune
from gymloom.benchmark.experiment import suite_names
from gymloom.envs import FiniteMDP

GRID = "gymloom/GridWorld-v0"


class Plain:
    """The least that an agent can be: it takes steps, and always goes one way."""

    def __init__(self, env, seed, action=2):
        self.env, self.action, self.calls = env, action, 0

    def learn(self, steps):
        self.calls += 1
        assert self.calls == 1
        self.env.reset()
        for _ in range(steps):
            if any(self.env.step(self.action)[2:4]):
                self.env.reset()

    def predict(self, observation, deterministic=True):
        return self.action, None


def test_scores_are_those_of_the_agents_themselves(tmp_path):
    result = compare([GRID, "FrozenLake-v1"], ["q-learning", "random"], steps=3000, seeds=3, out=tmp_path)
    lake = gym.make("FrozenLake-v1")
    expected = [
        evaluate(lake, QLearning(lake, seed=s).learn(3000).policy, 1, horizon=100).start_value
        for s in range(3)
    ]
    scores = result.scores.set_index(["env", "agent"]).sort_index()
    assert scores.loc[("FrozenLake-v1", "q-learning"), "score"].tolist() == pytest.approx(expected)
    assert scores.loc[("FrozenLake-v1", "random"), "score"].tolist() == pytest.approx([0.01394] * 3, abs=1e-5)
    assert set(scores["method"]) == {"exact"}
    assert result.summary()["optimal"].tolist() == pytest.approx([1, 1, 0.74016, 0.74016], abs=1e-5)
    assert result.normalised()["random"] == pytest.approx(np.zeros((3, 2)))
    assert result.curves.query("agent == 'q-learning'")["steps"].unique().tolist() == list(
        range(0, 3001, 150)
    )
    assert "optimal policy" in (tmp_path / "report.html").read_text()
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 13


def test_a_users_agents_and_environments_work_on_any_number_of_workers():
    class Mine(TabularAgent):
        def update(self, state, action, reward, next_state, terminated):
            self.q_table[state, action] += 0.5 * (reward - self.q_table[state, action])

    gym.register("Local-v0", lambda: gym.Wrapper(gym.make("FrozenLake-v1")))
    envs = ["Local-v0", lambda: gym.make(GRID, slip=0.1), (GRID, {"max_steps": 7})]
    agents = [Mine, lambda env, seed: QLearning(env, seed=seed), Plain, ("sarsa", {"epsilon": 0.5})]
    try:
        alone, spread = (
            compare(envs, agents, steps=400, seeds=2, episodes=5, points=4, n_jobs=n) for n in (1, 2)
        )
    finally:
        del gym.registry["Local-v0"]
    assert alone.scores["error"].count() == 0
    assert alone.curves.drop(columns="seconds").equals(spread.curves.drop(columns="seconds"))
    assert alone.agents == ["Mine", "lambda", "Plain", "sarsa(epsilon=0.5)"]
    plain = alone.curves.query("agent == 'Plain' and seed == 0 and env.str.contains('max_steps')")
    assert plain[["steps", "score"]].to_numpy().tolist() == [[100, -7], [200, -7], [300, -7], [400, -7]]
    assert set(alone.scores.query("env == 'Local-v0'")["method"]) == {"mean of 5 episodes"}


def test_a_looping_policy_without_a_time_limit_ends_at_the_horizon():
    assert (
        compare("CliffWalking-v1", Plain, steps=5, seeds=1, episodes=1, n_jobs=1).scores["score"][0] == -1000
    )


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper], ids=["exact", "played"])
def test_every_scorer_passes_the_mask(wrap):
    mdp = FiniteMDP.from_table([[[(1, 0, -50, True)], [(1, 0, -1, True)]]], action_mask=[[False, True]])
    agents = [("q-learning", {"masked": True}), ("random", {"masked": True})]
    result = compare(
        lambda: wrap(gym.make("gymloom/FiniteMDP-v0", mdp=mdp)), agents, steps=50, seeds=1, n_jobs=1
    )
    assert result.scores["score"].tolist() == [-1, -1]


def test_networks_are_scored_exactly_and_report_the_steps_really_taken():
    sb3 = pytest.importorskip("stable_baselines3")
    agents = ["ppo", lambda env, seed: sb3.A2C("MlpPolicy", env, seed=seed, device="cpu")]
    scores = compare(GRID, agents, steps=12, seeds=1, points=2, n_jobs=1).scores
    assert scores["method"].tolist() == ["exact", "exact"]
    assert scores["steps"][0] > 100
    assert scores["steps"][1] == 15


def test_a_network_that_does_not_suit_is_refused_by_its_worker_before_any_run(tmp_path):
    pytest.importorskip("stable_baselines3")
    with pytest.raises(ValueError, match="dqn can't run on Pendulum-v1"):
        compare("Pendulum-v1", ["random", "dqn"], seeds=1, n_jobs=2, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_labeling_strategies_are_ranked_beside_a_tabular_agent(tmp_path):
    env = "gymloom/Labeling-v0", {"dataset": "wine", "budget": 5}
    result = compare(
        [env],
        ["margin", "random-rows", "q-learning"],
        steps=20,
        seeds=2,
        episodes=2,
        points=1,
        n_jobs=1,
        out=tmp_path,
    )
    assert result.scores["score"].between(0.5, 1).all()
    assert "within an episode" in (tmp_path / "report.html").read_text()


def test_a_run_that_raises_or_kills_its_worker_is_shown_and_the_rest_go_on(tmp_path):
    class Frail(Plain):
        def __init__(self, env, seed):
            super().__init__(env, seed)
            self.seed = seed

        def learn(self, steps):
            if self.seed == 1:
                os._exit(1)
            if self.seed == 2:
                raise ArithmeticError("diverged")

    result = compare(GRID, Frail, steps=5, seeds=4, episodes=1, n_jobs=2, out=tmp_path)
    assert result.scores["score"].notna().tolist() == [True, False, False, True]
    for words in ("killed its worker", "ArithmeticError: diverged", "2 of 4 runs"):
        assert words in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("envs", "agents", "message"),
    [
        ([GRID], ["random", "q-lerning"], "did you mean 'q-learning'"),
        ([GRID], ["random", ("sarsa", {"epsilom": 0.1})], "did you mean 'epsilon'"),
        ([GRID, "FrozenLak-v1"], ["random"], "FrozenLake"),
        ([(GRID, {"slipp": 0.1})], ["random"], "slipp"),
        ([GRID, "CartPole-v1"], ["q-learning"], "q-learning can't run on CartPole-v1"),
        ([GRID], ["margin"], "Labeling"),
        ([GRID], [("q-learning", {"masked": True})], "action_mask"),
    ],
)
def test_a_mistake_is_refused_before_any_run(envs, agents, message, tmp_path):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(envs, agents, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_someone_elses_scores_are_not_overwritten(tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(FileExistsError):
        compare(GRID, "random", out=tmp_path)
    assert (tmp_path / "scores.csv").read_text() == "mine"


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    agents = dict.fromkeys(["<script>alert(1)</script>", "=1+1", r"\input{x} 5% $a_b$ | &"], "q-learning")
    compare({"<b>&": GRID}, agents, steps=100, seeds=2, out=folder).save(folder, export=True)
    return folder


def test_labels_stay_text(awkward):
    page, latex = (awkward / "report.html").read_text(), (awkward / "table.tex").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "'=1+1" in [
        row["agent"] for row in csv.DictReader((awkward / "scores.csv").read_text().splitlines())
    ]
    assert r"\textbackslash{}input\{x\} 5\% \$a\_b\$ \textbar{} \&" in latex
    assert r"\<script\>" in (awkward / "table.md").read_text()
    assert {path.read_bytes()[:4] for path in (awkward / "figures").iterdir()} == {b"%PDF"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_fits_a_phone_and_every_picture_loads(awkward, tmp_path, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # Chromium hangs with a sanitizer preloaded
    (tmp_path / "phone.html").write_text(
        f"""<iframe style="width: 360px" src="{(awkward / "report.html").as_uri()}" onload="
        const page = this.contentDocument, root = page.documentElement, pictures = [...page.images];
        document.title = [root.scrollWidth <= root.clientWidth, pictures.length > 4,
                          pictures.every(p => p.naturalWidth > 0), page.scripts.length].join()"></iframe>"""
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom" + " no-sandbox" * (
        hasattr(os, "geteuid") and os.geteuid() == 0
    )
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    shown = subprocess.run(
        [*command, (tmp_path / "phone.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    assert "<title>true,true,true,0</title>" in shown.stdout


def test_an_experiment_file_with_a_grid(tmp_path):
    (tmp_path / "map.txt").write_text("S.G")
    (tmp_path / "e.toml").write_text(
        """\ufeffsteps = 300
seeds = 2
envs = ["map.txt", { id = "FrozenLake-v1", label = "dry", arguments = { is_slippery = false } }]
[[agents]]
name = "Q-Learning"
settings = { learning_rate = "Visits(5)" }
grid = { epsilon = [0.1, 0.3], gamma = [0.9, 1.0] }
""",
    )
    result = compare(**read_experiment(tmp_path / "e.toml"))
    assert (list(result.envs), len(result.agents), len(result.scores)) == (["map.txt", "dry"], 4, 16)
    assert result.scores.query("env == 'map.txt'")["score"].eq(9).all()
    (tmp_path / "e.toml").write_text("step = 3")
    with pytest.raises(ValueError, match="did you mean 'steps'"):
        read_experiment(tmp_path / "e.toml")


@pytest.mark.parametrize("name", suite_names())
def test_the_shipped_suites_run(name):
    suite = read_experiment(name)
    small = {"steps": 10, "seeds": 1, "episodes": 1, "points": 1, "n_jobs": 1}
    assert compare(**{**suite, **small}).scores["score"].notna().all()


def test_tuning_gives_equal_budgets_and_fresh_seeds(tmp_path):
    pytest.importorskip("optuna")

    def space(trial):
        return {"action": trial.suggest_categorical("action", [0, 1])}

    corridor = GRID, {"layout": ["S.G"]}
    tuned = tune(
        [corridor],
        ["sarsa", Plain],
        spaces={"Plain": space},
        trials=8,
        steps=30,
        seeds=2,
        episodes=1,
        n_jobs=1,
        out=tmp_path,
    )
    assert tuned.trials.groupby("agent").size().tolist() == [8, 8]
    assert tuned.best["Plain"] == {"action": 1}
    assert tuned.comparison.scores.query("agent == 'Plain tuned'")[["seed", "score"]].to_numpy().tolist() == [
        [0, 9],
        [1, 9],
    ]


@pytest.mark.parametrize(
    ("env", "agent", "slack"), [("Taxi-v4", "random", 15), ("FrozenLake-v1", "q-learning", 0.03)]
)
def test_a_table_is_sampled_where_its_exact_score_would_take_too_long(env, agent, slack, monkeypatch):
    exact = compare(env, agent, seeds=1).scores
    monkeypatch.setattr("gymloom.benchmark.scoring.MOST_WORK", 0)
    monkeypatch.setattr("gymloom.benchmark.scoring.WORK_AN_OUTCOME", 0)
    sampled = compare(env, agent, seeds=1, episodes=5000, points=1).scores
    assert (exact["method"][0], sampled["method"][0]) == ("exact", "mean of 5000 episodes")
    assert sampled["score"][0] == pytest.approx(exact["score"][0], abs=slack)


def test_a_usual_agent_that_does_not_suit_is_left_out_with_a_note(monkeypatch):
    monkeypatch.setattr("gymloom.benchmark.recipes.has_extra", lambda extra: False)
    result = compare("CartPole-v1", steps=1, seeds=1, episodes=1, n_jobs=1)
    assert result.agents == ["random"]
    assert "q-learning can't run on CartPole-v1" in " ".join(result.notes())
