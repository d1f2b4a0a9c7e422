import shlex
from pathlib import Path

import pgzoo
from pgzoo.run_folder.series import read_series
from tests.helpers import quick
from tests.studies.fakes import fake_run

FORMAT_1 = Path(__file__).parents[1] / "run_folder" / "format_1"


def test_a_run_ends_with_its_curve_and_commands_that_work(pgzoo_cli):
    shown = pgzoo_cli("run", "--algo", "a2c", "--steps", 3000, "--out", "my [red] run").stdout
    assert "█" in shown and "mean ± standard deviation" in shown
    commands = {line.split(":")[0]: shlex.split(line[16:])[1:] for line in shown.splitlines()[-3:]}
    assert commands["Watch it play"] == ["eval", "my [red] run", "--render"]
    assert pgzoo_cli(*commands["Plot it"]).status == 0
    assert Path("my [red] run/plot.png").read_bytes().startswith(b"\x89PNG")
    assert len(pgzoo_cli(*commands["Compare"], "--dry-run", "--json").json["cells"]) == 2


def test_runs_are_listed_and_shown_whether_finished_old_or_damaged(pgzoo_cli):
    result = quick(out="a2c")
    assert result._repr_png_().startswith(b"\x89PNG")
    (fake_run("runs/going", 0, 1, (5, 7)) / "result.json").unlink()
    (fake_run("runs/broken", 0, 1) / "config.toml").write_text("[")
    listed = pgzoo_cli("list", "runs", "--json")
    assert {run["run_dir"]: (run["status"], run["steps"]) for run in listed.json} == {
        "a2c": ("finished", 400),
        "runs/going": ("unfinished", 200),
    }
    assert "broken" in listed.stderr and "unfinished" in pgzoo_cli("list", "runs").stdout
    assert pgzoo_cli("show", "a2c", "--json").json["kind"] == "algorithm"
    assert pgzoo_cli("show", "./a2c", "--json").json["eval_return"] == result.eval_return
    assert len(pgzoo_cli("list", "runs", FORMAT_1, "--json").json) == 7
    assert "Greedy return" in pgzoo_cli("show", FORMAT_1 / "ppo").stdout
    for wrong in (["show", "runs"], ["show", "runs/broken"], ["list", "runs", "nowhere"]):
        assert pgzoo_cli(*wrong).status == 2


def test_any_metric_of_any_runs_is_plotted(pgzoo_cli):
    for index in range(9):  # too many for one panel
        fake_run(f"runs/{index}", 0, 1, (index, 2 * index), lr=index + 1)
    (Path("runs/8") / "result.json").unlink()
    (panel,) = pgzoo.plot("runs", out="all.pdf").panels
    assert panel.curves["lr=9"].values.tolist() == [[8, 16]]
    assert Path("all.pdf").read_bytes().startswith(b"%PDF")
    assert "episodes" in pgzoo_cli("plot", "runs/0", "--metric", "episodes").stdout
    assert "Known: png, svg, pdf" in pgzoo_cli("plot", "runs", "--out", "notes.txt").stderr


def test_a_long_log_is_thinned_but_keeps_its_end_and_every_evaluation():
    series = read_series(fake_run("run", 0, 1, range(20_001), evaluations=range(700)))
    assert series["eval_return"].values == [*range(700)]
    assert (
        len(series["recent_return"].values) < 1200 and series["recent_return"].values[-1] == 20_000
    )
