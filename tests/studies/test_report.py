import csv
import json
import shutil
import xml.etree.ElementTree as ElementTree
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import pgzoo
from pgzoo.run_folder.migrations import FORMER_DEFAULTS
from tests.studies.fakes import fake_cell, fake_run

FIXTURE = Path(__file__).with_name("study-format-1")
HOSTILE = "=1+1 <script>a</script> [/bold] $\\frac{$ 100% a_b|c & \x1b[2J"
SHOWN = HOSTILE.replace("\x1b", " ")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def test_a_row_has_the_known_figures(no_figures):
    for seed, score in enumerate([0, 10, 20, 30, 1000]):
        fake_run(f"runs/{seed}", seed, score, (0, 0, 0))
    (row,) = pgzoo.report("runs").rows
    assert (row.seeds, row.mean, row.iqm, row.worst, row.steps_per_second) == (5, 212, 20, 0, 100)
    assert row.ci_low < 20 < row.ci_high


def test_scores_curves_and_solving_come_from_the_same_evaluations(no_figures):
    curves = [(480, 490, 500), (9, 480, 20), (9, 9, 475), (9, 476, 480), (9, 476, 500)]
    for seed, curve in enumerate(curves):
        fake_run(f"runs/{seed}", seed, curve[-1], (1, 2, 3), curve)
    findings = pgzoo.report("runs")
    (row,), found = findings.rows, findings.as_dict()
    assert (row.solved_at, row.solved, row.steps_to_solve, row.seconds_to_solve) == (475, 4, 200, 2)
    assert found["curves_of"] == "evaluation" and row.iqm == 485
    expected = {"steps": [100, 200, 300], "iqm": pytest.approx([9, 1432 / 3, 485])}
    assert found["curves"]["CartPole-v1"]["a2c"] == expected
    (row,) = pgzoo.report("runs", solved_at=495).rows
    assert (row.solved, row.steps_to_solve) == (2, None)  # the median seed never got there


def test_verdicts_on_each_environment_and_across_them(no_figures):
    for env, scale in (("A-v0", 1), ("B-v0", 1000)):
        for advantage, lead in (("gae", 90), ("td", 89.5), ("n-step", 0)):
            scores = [scale * (lead + seed) for seed in range(11)]
            fake_cell(env + advantage, scores, env=env, advantage=advantage)
    findings = pgzoo.report("runs")
    for ranking in findings.tables:
        assert [(row.label, row.verdict) for row in ranking.rows] == [
            ("a2c gae", "leader"),
            ("a2c td", "inconclusive"),
            ("a2c n-step", "worse"),
        ]
        assert ranking.winner is None and ranking.conclusion.startswith("Inconclusive")
    assert [row.iqm for row in findings.overall.rows] == pytest.approx([0.95, 0.945, 0.05])
    assert [row.p_improvement for row in findings.overall.rows] == [None, 55 / 121, 0]
    assert pgzoo.report(*Path("runs").glob("*[ep]")).overall.winner == "a2c gae"


def test_a_leader_with_a_damaged_seed_does_not_win(no_figures):
    runs = fake_cell("good", range(100, 110), lr=0.1)
    fake_cell("bad", range(10), lr=0.2)
    assert pgzoo.report("runs").rankings[0].winner == "a2c lr=0.1"
    (runs[0] / "result.json").write_text("{")
    findings = pgzoo.report("runs")
    assert (findings.rows[0].failed, findings.rows[0].worst) == (1, 101)
    assert findings.rankings[0].winner is None and "damaged" in findings.failures[0]


def test_a_seed_counts_once_however_often_it_is_given(no_figures):
    runs = fake_cell("a", [1, 2])
    fake_cell("copy", [1])
    findings = pgzoo.report("runs", runs[0], "runs/a")
    assert findings.rows[0].scores == [1, 2] and "1 of the runs repeat" in findings.notes[0]


def test_without_evaluation_all_scores_are_training_returns(no_figures):
    fake_run("runs/a", 0, None, (3, 4))
    fake_run("runs/b", 1, 100, (5, 6))
    findings = pgzoo.report("runs")
    assert findings.rows[0].scores == [4, 6] and findings.as_dict()["score"] == "train_return"


def test_the_report_is_whole_and_users_text_stays_text(pgzoo_cli):
    fake_cell("a", [1, 2, 3], algo=HOSTILE, env=HOSTILE)
    fake_cell("b", [-4, -5, -6], algo="_under", env=HOSTILE, lr=0.5)
    outcome = pgzoo_cli("report", "runs")
    assert outcome.status == 0 and "\x1b" not in outcome.stdout and "[/bold]" in outcome.stdout
    assert max(map(len, outcome.stdout.splitlines())) <= 80

    page = Page(Path("report/index.html").read_text())
    assert "script" not in page.tags and SHOWN in page.texts and "0.5" in page.texts
    assert len(page.links) == 3 and all(link.startswith("data:") for link in page.links)
    for name in ("curves", "scores", "profiles"):
        assert Path(f"report/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert Path(f"report/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert ElementTree.parse(f"report/{name}.svg").getroot().tag.endswith("svg")
    assert "_under" in Path("report/curves.svg").read_text()

    for name in ("results", "scores"):
        rows = list(csv.DictReader(Path(f"report/{name}.csv").read_text().splitlines()))
        assert rows[0]["label"] == rows[0]["env"] == f"'{SHOWN}"
    assert rows[-1]["score"] == "-6.0"
    markdown = Page(MarkdownIt().enable("table").render(Path("report/results.md").read_text()))
    assert "script" not in markdown.tags and SHOWN in markdown.texts
    latex = Path("report/results.tex").read_text()
    assert r"\$\textbackslash{}frac\{\$ 100\% a\_b\textbar{}c \&" in latex


def test_a_report_imports_nothing_that_a_folder_names(no_figures):
    Path("trap.py").write_text("open('sprung', 'w')")
    code = {"plugins": ["trap.py"], "wrappers": ["trap.py:Wrapper"]}
    fake_run("runs/a", 0, 1, env="trap.py:Env", **code)
    fake_run("runs/b", 0, 1, env="trap:Env-v0", **code)
    assert len(pgzoo.report("runs").rows) == 2 and not Path("sprung").exists()


def test_a_study_of_format_1_is_still_read(no_figures):
    findings = pgzoo.report(FIXTURE, out="report")
    assert [(r.label, r.env, r.seeds, r.failed, r.unfinished, r.scores) for r in findings.rows] == [
        ("a2c", "CartPole-v1", 2, 1, 1, [12.5])
    ]
    assert findings.as_dict()["curves_of"] == "training"
    assert any("the curves are training returns" in note for note in findings.notes)
    assert "SIGKILL" in findings.failures[0] and findings.skipped[0].label == "reinforce"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index: index | {"format": 3}, "Upgrade pgzoo"),
        (lambda index: index | {"cells": [index["cells"][0] | {"folder": "../.."}]}, "plain name"),
        (lambda index: [], "is damaged"),
    ],
)
def test_a_study_that_cannot_be_read_is_refused(pgzoo_cli, change, message):
    index = Path(shutil.copytree(FIXTURE, "study"), "study.json")
    index.write_text(json.dumps(change(json.loads(index.read_text()))))
    for command in (["report", "study"], ["compare", "--algo", "a2c", "--out", "study"]):
        outcome = pgzoo_cli(*command)
        assert outcome.status == 2 and message in outcome.stderr


def test_missing_runs_and_other_peoples_folders_are_refused(pgzoo_cli):
    assert "is not a folder" in pgzoo_cli("report", "nowhere").stderr
    assert "holds no run" in pgzoo_cli("report", ".").stderr
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    assert pgzoo_cli("report", FIXTURE, "--out", "site").status == 2
    assert Path("site/index.html").read_text() == "mine"


def test_a_study_of_format_1_is_carried_on_by_its_command():
    shutil.copytree(FIXTURE, "study")
    (cell,) = json.loads(Path("study/study.json").read_text())["cells"]
    before = pgzoo.report("study").rows[0].scores
    command = {key: value for key, value in cell["settings"].items() if key != "episode_cap"}
    findings = pgzoo.compare(**command, seeds=2, out="study")
    (row,) = findings.rows
    assert row.scores[:1] == before and len(row.scores) == 2
    assert any("seeds from pgzoo 0.1.0 beside later ones" in note for note in findings.notes)


def test_a_study_of_format_2_is_still_read(no_figures):
    (row,) = pgzoo.report(FIXTURE.with_name("study-format-2"), out="report").rows
    stored = sorted(FIXTURE.with_name("study-format-2").glob("*/seed-*/result.json"))
    assert row.scores == [json.loads(each.read_text())["eval_return"] for each in stored]
    assert row.seeds == 2


def test_a_study_of_format_1_keeps_the_defaults_that_it_derived(no_figures):
    command = {"algo": "ppo", "env": "Pendulum-v1", "envs": 16, "steps": 64, "preset": "none"}
    former = {"native_envs": False, "rollout_steps": 128, **FORMER_DEFAULTS}
    pgzoo.compare(**command, **former, eval_episodes=1, seeds=1, out="study")
    index = json.loads(Path("study/study.json").read_text())
    index["cells"][0] |= {"format": 1, "code": ""}
    Path("study/study.json").write_text(json.dumps(index))
    pgzoo.compare(**command, eval_episodes=1, seeds=1, out="study")
    assert len(json.loads(Path("study/study.json").read_text())["cells"]) == 1
