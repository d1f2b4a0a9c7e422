import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import pgzoo
from pgzoo.studies.grid.cells import Grid
from pgzoo.studies.grid.design import Design
from tests.tiny_envs import Counter


def grid(**settings):
    return Grid(Design(settings))


def labels(cells):
    return [cell.label for cell in cells]


def test_a_dry_run_lists_cells_differences_and_misfits_and_writes_nothing(pgzoo_cli):
    flags = "--algo reinforce,a2c --advantage n-step,gae --env CartPole-v1,Acrobot-v1 --dry-run"
    plan = pgzoo_cli("compare", *flags.split(), "--json").json
    assert [(cell["label"], cell["env"]) for cell in plan["cells"]] == [
        (label, env) for label in ("a2c n-step", "a2c gae") for env in ("CartPole-v1", "Acrobot-v1")
    ]
    assert plan["runs_left"] == 40 and len(plan["skipped"]) == 4
    assert all("needs a learned value function" in each["reason"] for each in plan["skipped"])
    shown = pgzoo_cli("compare", *flags.split()).stdout
    assert "gae-lambda=" in shown and "Skipped reinforce gae" in shown
    assert not list(Path().iterdir())


def test_an_option_varies_only_the_cells_that_read_it():
    cells = grid(algo="a2c", advantage="td,gae", vary="gae-lambda=0.5,0.9").cells
    assert labels(cells) == ["a2c td", "a2c gae gae-lambda=0.5", "a2c gae gae-lambda=0.9"]


def test_python_takes_any_sequence_of_values_and_prints_a_dry_run():
    shown = str(pgzoo.compare("a2c", vary={"lr": np.logspace(-2, -1, 2)}, seeds=4, dry_run=True))
    assert "a2c lr=0.01" in shown and "2 cells × 4 seeds: 8 runs" in shown
    with pytest.raises(pgzoo.Refused, match="The limit is 500"):
        pgzoo.compare("a2c", vary={"envs": range(1, 10**12)})


def test_layers_are_varied_in_brackets():
    cells = grid(algo="a2c", vary=["hidden=[8,8],16"]).cells
    assert [cell.plan.options["hidden"] for cell in cells] == [(8, 8), (16,)]


def test_cells_share_an_environment_and_a_budget():
    alone = [
        grid(algo=algo, env="Pendulum-v1").cells[0].settings["steps"] for algo in ("a2c", "ddpg")
    ]
    together = grid(algo=["a2c", "ddpg"])
    assert len(set(alone)) == 2 and together.notes
    assert {(c.env, c.settings["steps"]) for c in together.cells} == {("Pendulum-v1", max(alone))}


def test_other_arguments_or_another_factory_make_another_environment():
    cells = grid(algo="a2c", env="Pendulum-v1", vary="env-arg=g=1,g=9").cells
    assert [cell.env for cell in cells] == ["Pendulum-v1 g=1", "Pendulum-v1 g=9"]
    cells = grid(algo="a2c", env=[partial(Counter, 3), partial(Counter, 4)]).cells
    assert [cell.env for cell in cells] == ["Counter", "Counter #2"]


def test_a_file_gives_lists_and_variants_and_flags_win(pgzoo_cli):
    Path("study.toml").write_text(
        'env = ["CartPole-v1", "Acrobot-v1"]\nseeds = 2\nseed = 5\n[vary]\nlr = [0.1, 0.2]\n'
        '[[variant]]\nlabel = "plain"\nalgo = "reinforce"\n[[variant]]\nalgo = "a2c"\nenvs = 2\n'
    )
    flags = ["--config", "study.toml", "--env", "CartPole-v1", "--dry-run", "--json"]
    plan = pgzoo_cli("compare", *flags).json
    expected = ["plain lr=0.1", "plain lr=0.2", "a2c envs=2 lr=0.1", "a2c envs=2 lr=0.2"]
    assert [cell["label"] for cell in plan["cells"]] == expected
    assert plan["seeds"] == [5, 6]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Choose an algorithm"),
        ("--algo ,", "The grid is empty"),
        ("--algo a2c --vary lr=", "The grid is empty"),
        ("--algo reinforce --advantage td,gae", "no mix in it fits"),
        ("--algo a2c,a3d", "Did you mean 'a3c'"),
        ("--algo a2c --env CartPole-v1,Nowhere-v0", "Unknown environment"),
        ("--algo a2c --vary lr", "KEY=A,B"),
        ("--algo a2c --vary gama=0.5,0.9", "Did you mean 'gamma'"),
        ("--algo a2c --vary gamma=0.5,2", "--gamma must be"),
        ("--algo a2c --vary seed=1,2", "--seeds"),
        ("--algo a2c --lr 0.1 --vary lr=1,2", "set twice"),
        ("--algo a2c,reinforce --tau 0.5", "--tau would have no effect"),
        ("--algo a2c --seeds 0", "--seeds must be"),
        ("--algo a2c,a3c --seeds 20000", "40,000 runs"),
        ("--algo a2c --solved-at Acrobot-v1=3", "Unknown environment"),
        ("--algo spg --vary min-scale=0.1,5", "In the cell spg min-scale=5"),
        (" ".join(f"--vary {n}={'1,' * 99}1" for n in ("lr", "envs", "steps")), "1,000,000 cells"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_written(pgzoo_cli, flags, message):
    outcome = pgzoo_cli("compare", *flags.split())
    assert (outcome.status, outcome.stdout) == (2, "")
    assert message in outcome.stderr
    assert not list(Path().iterdir())


def test_a_folder_that_is_no_study_is_left_alone(pgzoo_cli):
    Path("thesis.tex").write_text("mine")
    outcome = pgzoo_cli("compare", "--algo", "a2c", "--out", ".")
    assert outcome.status == 2 and "is not a study" in outcome.stderr
    assert [path.name for path in Path().iterdir()] == ["thesis.tex"]


def test_a_cell_changes_with_the_users_file_and_not_with_the_seed():
    source = "from tests.tiny_envs import Counter\ndef make(): return Counter({})"
    prints = []
    for length, seed in ((3, 0), (3, 1), (4, 0)):
        Path("env.py").write_text(source.format(length))
        prints.append(grid(algo="a2c", env="env.py:make", seed=seed).cells[0].fingerprint)
    assert prints[0] == prints[1] != prints[2]


def test_a_scripts_environment_is_known_again_until_what_it_does_changes():
    script = """
import gymnasium as gym
from pgzoo.studies.grid.design import Design
from pgzoo.studies.grid.cells import Grid
class Wrapped(gym.Wrapper):
    steps: int = 0
    def __init__(self):
        super().__init__(gym.make("Pendulum-v1", g=GRAVITY))
for GRAVITY in (9, 1):
    print(Grid(Design({"algo": "a2c", "env": lambda: Wrapped()})).cells[0].fingerprint)
"""
    first, moved = (
        subprocess.check_output([sys.executable, "-c", text], text=True).split()
        for text in (script, f"SEEDS = 20\n\n{script}")
    )
    assert first == moved and first[0] != first[1]
