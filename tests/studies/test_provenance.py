"""A cell holds only seeds of one experiment."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest

import pgzoo
from pgzoo import Refused
from tests.helpers import notices_in, quick
from tests.tiny_envs import Counter

SHOP = """
from pathlib import Path
from tests.tiny_envs import Counter
from shop_rules import TAX
PAY = 1

class Shop(Counter):
    def __init__(self, prices):
        super().__init__(length=1)
        self.price = float(Path(prices).read_text())

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, PAY * self.price * TAX, *rest
"""
EDITS = {
    "shop.py": SHOP.replace("PAY = 1", "PAY = 100"),
    "shop_rules.py": "TAX = 100",
    "prices.txt": "100",
}
RUN = {"env": "shop.py:Shop", "env_args": ["prices=prices.txt"], "steps": 64, "eval_episodes": 1}


@pytest.fixture(autouse=True)
def shop(monkeypatch):
    monkeypatch.setattr("pgzoo.studies.report.figures.draw_figures", lambda findings: {})
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("project").mkdir()
    monkeypatch.chdir("project")
    for name, text in {"shop.py": SHOP, "shop_rules.py": "TAX = 1", "prices.txt": "1"}.items():
        Path(name).write_text(text)
    yield
    sys.modules.pop("shop_rules", None)


def edit(name):
    """As between two commands."""
    Path(name).write_text(EDITS[name])
    Path("shop.py").write_text(Path("shop.py").read_text() + " " * (name == "shop_rules.py"))
    sys.modules.pop("shop_rules", None)


def study(seeds, **settings):
    return pgzoo.compare("a2c", **RUN, seeds=seeds, cores=1, out="study", **settings)


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_between_commands_begins_a_new_cell(name):
    study(1)
    edit(name)
    assert [row.scores for row in study(2).rows] == [[100, 100]]
    assert [row.scores for row in pgzoo.report("study").rows] == [[100, 100], [1]]


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_during_a_study_never_joins_its_cell(name):
    comparison = study(2, dry_run=True)
    Path(name).write_text(EDITS[name])
    (row,) = comparison.run(False).rows
    assert row.scores == ([1, 1] if name == "shop.py" else [])
    assert all(name.removesuffix(".txt") in run["failure"] for run in row.runs if run["failure"])


@pytest.mark.parametrize("name", EDITS)
def test_runs_of_edited_code_are_reported_apart_and_a_resume_says_so(name):
    events = []
    quick(**RUN, out="runs/a")
    edit(name)
    quick(**RUN, seed=1, out="runs/b")
    assert [row.scores for row in pgzoo.report("runs").rows] == [[100], [1]]
    pgzoo.resume("runs/a", 128, env=RUN["env"], callbacks=events.append)
    assert f"{name.removesuffix('.txt')} has changed" in notices_in(events)[0]
    assert len(json.loads(Path("runs/a/run.json").read_text())["loaded"]) == 2


def test_an_edit_to_a_built_in_part_begins_a_new_cell(monkeypatch):
    from pgzoo.discovery.own_modules import texts
    from pgzoo_plugins.advantages import td

    study(1)
    monkeypatch.setitem(texts, td, b"edited")
    assert study(1, dry_run=True).as_dict()["runs_left"] == 1


def test_functions_that_make_other_environments_are_other_environments():
    for seed, length in enumerate([2, 2, 5]):
        quick(env=partial(Counter, length), seed=seed, out=f"runs/{seed}")
    rows = pgzoo.report("runs").rows
    assert [(row.env, row.scores) for row in rows] == [("Counter", [2, 2]), ("Counter #2", [5])]


def test_moving_the_project_changes_nothing(monkeypatch):
    Path("study.toml").write_text('env = "shop.py:Shop"')
    settings = {key: value for key, value in RUN.items() if key != "env"}
    compare = partial(pgzoo.compare, "a2c", config="study.toml", cores=1, out="study", **settings)
    compare(seeds=1)
    monkeypatch.chdir(shutil.move(Path.cwd(), Path.cwd().with_name("RL, week 3")))
    sys.modules.pop("shop_rules")
    assert compare(seeds=2, dry_run=True).as_dict()["runs_left"] == 1
    compare(seeds=2)
    assert [row.scores for row in pgzoo.report("study").rows] == [[1, 1]]


def test_a_resume_to_more_steps_is_unfinished_until_it_ends():
    def crash(event):
        raise SystemExit

    quick(out="runs/a")
    with pytest.raises(SystemExit):
        pgzoo.resume(
            "runs/a", 10_000, callbacks=lambda e: isinstance(e, pgzoo.Started) and crash(e)
        )
    (row,) = pgzoo.report("runs").rows
    assert (row.scores, row.unfinished) == ([], 1)


def test_held_out_data_may_have_other_bounds_but_no_other_shape():
    from gymnasium.spaces import Box

    from tests.tiny_envs import Spaced

    run = quick(env=Spaced).run_dir
    assert pgzoo.evaluate(run, 2, env=partial(Spaced, Box(-3, 2, (2,)))).returns
    with pytest.raises(Refused, match="observation space"):
        pgzoo.evaluate(run, 2, env=partial(Spaced, Box(-1, 1, (3,))))
