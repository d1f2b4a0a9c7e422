import json
import shlex
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import pgzoo
from pgzoo.studies.grid.labels import reading_order, short_names
from pgzoo.studies.report.effects import effects_in
from pgzoo.studies.report.leaderboard import Row
from pgzoo.studies.statistics import contrasts, seeds_needed
from tests.helpers import metric_rows
from tests.studies.fakes import fake_cell, fake_run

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
    assert "no run has logged 'nothing'" in findings.notes[0]
    assert len({*findings.notes}) == len(findings.notes)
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


def test_a_late_evaluation_is_not_dated_back(no_figures):
    run = fake_run("runs/a", 0, 9, curve=[0] * 6, evaluations=[1, 2, 3, 4, 5, 9])
    rows = [json.loads(line) for line in metric_rows(run)]
    kept = [rows[2] | {"steps": 320}, rows[5]]
    (run / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in kept))
    findings = pgzoo.report("runs", solved_at=3)
    curve = findings.as_dict()["curves"]["CartPole-v1"]["a2c"]
    assert curve == {"steps": [300, 400, 500, 600], "iqm": [3, 3, 3, 9]}
    assert findings.rows[0].steps_to_solve == 320
    assert findings.setting.commands[-1] == "pgzoo report runs --solved-at 3"


def test_a_later_report_keeps_the_view_and_names_what_else_changed(no_figures):
    small = {"steps": 40, "eval_episodes": 1, "seeds": 1, "cores": 1, "trace": False, "out": "s"}
    pgzoo.compare("a2c", vary="lr=0.1,0.2", **small)
    pgzoo.compare("a2c", vary="lr=0.3,0.4", gamma=0.5, reference="lr=0.3", metric="kl", **small)
    findings = pgzoo.report("s")
    assert sorted(row.name for row in findings.rows)[1:3] == [
        "lr=0.2 gamma=0.99",
        "lr=0.3 gamma=0.5",
    ]
    assert (findings.reference, findings.metrics) == ("a2c lr=0.3 gamma=0.5", ["kl"])
    assert not findings.rankings[0].effects


def test_a_users_own_words_stay_in_a_label():
    labels = ["without entropy", "without scaling"]
    assert [*short_names(labels, ["a2c"]).values()] == labels
    assert [*short_names(["a2c lr=1 td", "a2c lr=1 gae"], ["a2c"]).values()] == ["td", "gae"]


@pytest.mark.parametrize("tables", [1, 3, 7])
def test_the_seeds_that_a_report_asks_for_are_the_fewest_that_give_a_verdict(tables):
    def differ(seeds):
        pair = [[np.arange(seeds) + 1000.0], [np.arange(seeds) + 0.0]]
        return contrasts([pair] * tables)[0][0].differs

    assert differ(seeds_needed(tables)) and not differ(seeds_needed(tables) - 1)


def test_three_seeds_that_give_a_verdict_give_a_clear_effect():
    rows = [
        Row(f"ppo lr={lr}", "env", 3, 0, [lr, lr + 1, lr + 2], settings={"algo": "ppo", "lr": lr})
        for lr in (1, 100)
    ]
    assert effects_in(rows, None)[0].levels[0].is_clear


@pytest.mark.parametrize("vary", ["env-arg=g=5,g=10", {"env-args": {"g": [5, 10]}}])
def test_a_varied_argument_joins_a_fixed_one(vary):
    study = pgzoo.compare(
        "a2c", "Pendulum-v1", env_arg="max_episode_steps=9", vary=vary, dry_run=True
    )
    assert [cell["env"] for cell in study.as_dict()["cells"]] == [
        f"Pendulum-v1 max_episode_steps=9 g={g}" for g in (5, 10)
    ]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("max_episode_steps=9", ["max_episode_steps=9 g=5", "max_episode_steps=9 g=10"]),
        ("g=7", ["g=7"]),
    ],
)
def test_a_flag_replaces_only_the_argument_that_it_names(given, expected):
    Path("study.toml").write_text('algo = "a2c"\n[vary]\nenv-arg = ["g=5", "g=10"]')
    study = pgzoo.compare(config="study.toml", env="Pendulum-v1", env_arg=given, dry_run=True)
    envs = [cell["env"] for cell in study.as_dict()["cells"]]
    assert envs == [f"Pendulum-v1 {each}" for each in expected]


def test_a_key_below_a_table_is_told_where_it_belongs():
    Path("study.toml").write_text('algo = "a2c"\n[vary]\nlr = [1, 2]\nseeds = 3')
    with pytest.raises(pgzoo.Refused, match="move it above"):
        pgzoo.compare(config="study.toml")


def test_a_failed_seed_is_listed_as_such_and_stays_out_of_a_plot(pgzoo_cli):
    fake_run("runs/seed-0", 0, 9, curve=[1, 9])
    (fake_run("runs/seed-1", 1, 0, curve=[1, 1]) / "result.json").unlink()
    Path("runs/seed-1.failed.txt").write_text("It melted.")
    assert pgzoo.plot("runs").panels[0].curves["a2c"].values.tolist() == [[1, 9]]
    assert {run["status"] for run in pgzoo_cli("list", "runs", "--json").json} == {
        "finished",
        "failed",
    }
    assert "It melted." in pgzoo_cli("show", "runs/seed-1").stderr
