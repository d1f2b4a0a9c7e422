import csv
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import pgzoo
from pgzoo.training import evaluation
from pgzoo.training.evaluation import Evaluation
from tests.helpers import quick


class Shift(gym.Env):
    """Pays 100 at the step that ends it, or 1 at each step if it has no end."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)
    taken = 0

    def __init__(self, length=None):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.clock = 0
        return 0, {}

    def step(self, action):
        Shift.taken += 1
        self.clock += 1
        over = self.clock == self.length
        return 0, 100.0 * over if self.length else 1.0, False, over, {}


def test_a_long_episode_that_ends_by_itself_is_scored_whole():
    result = quick("a2c", Shift, env_args={"length": 12_000}, eval_episodes=1)
    assert result.eval_returns == [100] and not result.cut_episodes


@pytest.mark.parametrize("envs", [1, 16])
def test_only_endless_episodes_shorten_an_evaluation(monkeypatch, envs):
    monkeypatch.setattr(evaluation, "_PATIENCE", 10)
    sizes = {"envs": envs, "episode_cap": 100, "eval_episodes": 20}
    assert quick("a2c", Shift, env_args={"length": 90}, **sizes).eval_returns == [100] * 20
    Shift.taken = 0
    endless = quick("a2c", Shift, **sizes)
    assert endless.eval_returns == [100, 100] and endless.cut_episodes == 2
    assert Shift.taken - endless.steps <= 2 * 20 * 10 + 27  # planning tries two instances


def test_a_cut_score_and_an_untrained_policy_are_marked_everywhere(pgzoo_cli, monkeypatch):
    monkeypatch.setattr("pgzoo.studies.report.figures.draw_figures", lambda findings: {})
    env = ["--env", f"{__file__}:Shift"]
    flags = "--algo reinforce --steps 20 --episode-cap 30 --eval-episodes 2 --out run"
    ran = pgzoo_cli("run", *env, *flags.split())
    assert "with --episode-cap" in ran.stderr
    for shown in (ran, pgzoo_cli("eval", "run", *env, "--episodes", 2)):
        assert "2 cut at --episode-cap" in shown.stdout and "untrained" in shown.stdout
    scored = pgzoo_cli("eval", "run", *env, "--episodes", 2, "--json").json
    for document in (scored, json.loads(Path("run/result.json").read_text())):
        assert document["cut_episodes"] == 2 and document["no_update"] is True

    shown = str(pgzoo.report("run"))
    assert "│ Cut│" in shown and "update│" in shown
    for name in ("index.html", "results.md", "results.tex"):
        text = Path("report", name).read_text("utf-8")
        assert "Cut" in text and "No update" in text
    row, seed = (
        next(csv.DictReader(Path("report", name).read_text().splitlines()))
        for name in ("results.csv", "scores.csv")
    )
    assert (row["cut"], row["no_update"]) == ("1", "1")
    assert (seed["cut_episodes"], seed["no_update"]) == ("2", "True")


class Lock(Shift):
    """Opens once it has been given both actions, which no greedy policy does."""

    def reset(self, *, seed=None, options=None):
        self.given = set()
        return super().reset(seed=seed)

    def step(self, action):
        self.given.add(int(action))
        self.clock += 1
        return 0, -1.0, len(self.given) == 2, self.clock == 30, {}


def test_a_policy_that_needs_its_randomness_gets_a_hint(capsys):
    assert quick("a2c", Lock, steps=400, eval_episodes=3).eval_return == -30
    assert "pgzoo eval --sample" in capsys.readouterr().err
    quick("a2c", steps=2000, eval_episodes=20)
    assert "--sample" not in capsys.readouterr().err


def test_a_gap_that_is_small_or_may_be_luck_gets_no_hint():
    training = np.random.default_rng(0).normal(100, 5, 100).tolist()
    assert Evaluation([50, 52]).far_below(training)
    assert not Evaluation([85, 85]).far_below(training)
    assert not Evaluation([0, 100]).far_below(training)
    assert not Evaluation([50, 52]).far_below(training[:5])
    assert not Evaluation([50, 52]).far_below([0, 200] * 50)
