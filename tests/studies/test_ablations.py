import shlex
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import pgzoo
from pgzoo.studies.grid.labels import reading_order
from pgzoo.studies.report.effects import effects_in
from pgzoo.studies.report.leaderboard import Row
from tests.studies.fakes import fake_cell

NOISE = np.array([-2, -1, -1, 0, 0, 0, 1, 1, 2])


def cell(label, mean, **settings):
    return Row(label, "env", 9, 0, [*(mean + NOISE)], settings={"algo": "ppo", **settings})


def test_an_effect_is_measured_with_the_other_factors_held_equal():
    rows = [
        cell(
            f"ppo lr={lr} {advantage}",
            100 * (advantage == "gae") + gain,
            lr=float(lr),
            advantage=advantage,
        )
        for (lr, gain), advantage in product(
            (("1e-3", 10), ("0.01", 10.1), ("1e-4", 0)), ("gae", "td")
        )
    ]
    advantage, lr = effects_in(rows, None)
    assert (advantage.factor, advantage.base, advantage.spread) == (
        "advantage",
        "gae",
        pytest.approx(100),
    )
    assert [(x.value, x.is_clear) for x in lr.levels] == [
        ("1e-4", True),
        ("1e-3", False),
        ("0.01", False),
    ]
    assert lr.is_numeric and lr.levels[0].difference_low < -10.1 < lr.levels[0].difference_high
    # Without one of td's cells, a plain mean of lr=1e-4 would hold gae's lead too.
    _, lr = effects_in(rows[:-1], reference=rows[4])
    assert lr.base == "1e-4" and lr.levels[1].difference == pytest.approx(10)


def test_named_variants_have_no_factors():
    assert not effects_in(
        [cell("slow", 1, lr=0.1, clip=0.1), cell("fast", 9, lr=1, clip=0.3)], None
    )


def test_cells_are_judged_against_a_reference(no_figures, pgzoo_cli):
    for lr, mean in ((0.001, 0), (0.01, 50), (0.02, 50.2), (0.1, 100)):
        fake_cell(str(lr), map(float, mean + NOISE), lr=lr)
    findings = pgzoo.report("runs", reference="LR=1e-2")
    assert [(row.name, row.verdict) for row in findings.rows] == [
        ("lr=0.1", "better"),
        ("lr=0.02", "inconclusive"),
        ("lr=0.01", "reference"),
        ("lr=0.001", "worse"),
    ]
    assert findings.rows[0].difference == 50
    for flag, wrong, hint in (
        ("--reference", "lr=0.03", "Did you mean"),
        ("--reference", "a2c", "fits several"),
        ("--metric", "recent_retrun", "Did you mean 'recent_return'"),
    ):
        outcome = pgzoo_cli("report", "runs", flag, wrong)
        assert outcome.status == 2 and hint in outcome.stderr


def test_an_option_in_a_file_applies_to_the_cells_that_read_it():
    Path("study.toml").write_text('algo = ["reinforce", "a2c"]\nrollout-steps = 3')
    cells = pgzoo.compare(config="study.toml", dry_run=True).as_dict()["cells"]
    assert [cell["settings"].get("rollout_steps") for cell in cells] == [None, 3]


def test_the_summary_table_marks_the_best_of_each_environment(no_figures):
    for env, advantage, score in (
        ("A", "gae", -1),
        ("A", "td", -2),
        ("B", "gae", 3),
        ("B", "td", 4),
    ):
        fake_cell(env + advantage, [score], env=env, advantage=advantage)
    pgzoo.report("runs")
    latex = Path("report/summary.tex").read_text()
    assert r"gae & \textbf{$-$1} & 3 \\" in latex and r"td & $-$2 & \textbf{4} \\" in latex


def test_a_grid_is_evaluated_at_equal_steps_and_says_how_to_repeat_it(pgzoo_cli):
    grid = {"algo": ["reinforce", "a2c"], "vary": {"hidden": [[4], [4, 4]], "lr": [0.01, 0.02]}}
    small = {"steps": 600, "eval_episodes": 4, "seeds": 1, "cores": 1, "envs": 3, "compile": "off"}
    with pytest.raises(pgzoo.Refused, match="Did you mean"):
        pgzoo.compare(**grid, **small, reference="a2c lr=0.03 hidden=4", out="study")
    assert not Path("study").exists()
    findings = pgzoo.compare(**grid, **small, metric="entropy,nothing", out="study")
    curves = findings.as_dict()["curves"]["CartPole-v1"]
    for row in findings.rows:
        assert curves[row.label]["steps"] == [150, 300, 450, 600]
        assert curves[row.label]["iqm"][-1] == row.iqm
    assert {effect.factor for effect in findings.rankings[0].effects} == {"algo", "hidden", "lr"}
    drawn = {path.stem for path in Path("study/report").glob("*.pdf")}
    assert drawn >= {"curves", "training", "effects", "heat-map", "metric-entropy"}
    assert "no run has logged 'nothing'" in findings.notes[-1]
    assert "<img" in findings._repr_mimebundle_()["text/html"]

    setting = findings.setting
    assert setting.shared["CartPole-v1"]["gamma"] == "0.99" and "torch" in setting.versions
    assert "a2c: auto for CartPole-v1" in setting.presets
    again = pgzoo_cli(
        *shlex.split(setting.commands[0])[1:], "--out", "study", "--dry-run", "--json"
    )
    assert (len(again.json["cells"]), again.json["runs_left"]) == (8, 0)


def test_labels_are_in_the_order_of_their_numbers():
    ordered = ["2 gae", "10 td", "a2c g=-9", "a2c g=-1", "a2c lr=3e-4", "a2c lr=0.001", "ppo"]
    assert sorted(ordered[3:] + ordered[:3], key=reading_order) == ordered
