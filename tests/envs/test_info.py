"""The environment's own numbers, from `info` to every place that shows them."""

import json
from pathlib import Path

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import pgzoo
from pgzoo import Metrics, Progress, Refused
from tests.batched_envs import Team, vector
from tests.helpers import metric_rows, notices_in, quick
from tests.tiny_envs import Counter

ODD = "[/b]<i>=1+1,$array"


class Chatty(Counter):
    """Three steps that each cost 2. It succeeds in every other episode."""

    def __init__(self, more=0, cost=2):
        super().__init__()
        self.more, self.cost, self.episodes = more, cost, 0

    def step(self, action):
        *results, _ = super().step(action)
        info = {"cost": self.cost, "text": "a", "array": np.ones(2), "gap": np.nan}
        if self.index == 3:
            self.episodes += 1
            info |= {"deep": {"level": np.float32([7])}, ODD: 1}
            info |= {"is_success": True} if self.episodes % 2 else {}
            info |= {f"key {n}": n for n in range(self.more)}
        return *results, info

    def state_dict(self):
        return {"episodes": self.episodes, "index": self.index}

    def load_state_dict(self, state):
        vars(self).update(state)


EXPECTED = {"cost": 6, "deep.level": 7, ODD: 1, "is_success": 0.5}
WAYS = {
    "loop": {"env": Chatty},
    "processes": {"env": Chatty, "env_processes": 1},
    "workers": {"env": Chatty, "algo": "a3c", "workers": 1},
    "team": {"env": lambda: Team(Chatty)},
    **{mode.name: {"env": vector(mode, Chatty)} for mode in AutoresetMode},
}


@pytest.mark.parametrize("way", WAYS)
def test_numbers_reach_the_result_the_metrics_and_the_progress(way):
    events = []
    settings = {"envs": 3, "steps": 360, "log_every": 360, "eval_episodes": 6, "track": "cost"}
    result = quick(**WAYS[way], **settings, callbacks=events.append)
    assert result.info == EXPECTED
    row = result.metrics[-1]
    assert {key: row[f"info/{key}"] for key in EXPECTED} == EXPECTED
    assert [e for e in events if isinstance(e, Progress)][-1].info["cost"] == 6
    assert not notices_in(events)


def test_a_tracked_sum_goes_on_across_a_resume():
    result = quick(env=Chatty, envs=1, rollout_steps=1, steps=4, track="cost", log_every=1)
    rows = pgzoo.resume(result, 9, env=Chatty).metrics
    assert [row["info/cost"] for row in rows if "info/cost" in row] == [6] * 3


def test_a_key_that_never_appears_and_too_many_keys_are_mentioned_early():
    events = []
    result = quick(env=Chatty, env_args={"more": 3000}, track="cots", callbacks=events.append)
    never, many = notices_in(events)
    assert "Did you mean 'cost'" in never and "over 100" in many
    assert len(result.info) == 100


def test_a_callback_adds_a_metric_but_spoils_none():
    def add(event):
        if isinstance(event, Metrics):
            event.row.update(mine=np.float32(2), text="a", steps=-1)

    row = json.loads(metric_rows(quick(callbacks=add).run_dir)[-1])
    assert (row["mine"], row["text"], row["steps"]) == (2, None, 400)


def test_a_score_picks_the_best_checkpoint():
    class Dearer(Chatty):
        made = 0

        def __init__(self):
            Dearer.made += 1
            super().__init__(cost=Dearer.made)

    for score, steps in (("-cost", 128), ("cost", 384)):
        result = quick(env=Dearer, steps=384, eval_every=128, score=score)
        best = np.load(result.run_dir / "checkpoints/best.npz")["tree.json"]
        assert json.loads(best)["steps"] == steps


def test_reports_rank_by_a_score_and_keep_keys_as_text(pgzoo_cli):
    for cost, lr in ((1, 0.1), (5, 0.2)):
        result = quick(env=Chatty, lr=lr, out=f"runs/{cost}")
        stored = json.loads(Path(result, "result.json").read_text())
        stored["info"]["cost"] = cost
        Path(result, "result.json").write_text(json.dumps(stored))
    assert [row.scores for row in pgzoo.report("runs", score="-cost").rows] == [[-1], [-5]]
    assert ODD in pgzoo_cli("report", "runs", "--score", "cost").stdout
    assert "&lt;i&gt;=1+1" in Path("report/index.html").read_text(encoding="utf-8")
    assert f'"info/{ODD}"' in Path("report/results.csv").read_text(encoding="utf-8")
    with pytest.raises(Refused, match="Did you mean 'cost'"):
        pgzoo.report("runs", score="cots")
