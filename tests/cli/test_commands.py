import json
import subprocess
import sys

import pytest

from pgzoo.base.specs import ALL_KINDS
from tests.helpers import ENV_FILE, RECIPES, quick

FAULTY = ["--algo", "a2c", "--env", f"{ENV_FILE}:Faulty", "--steps", "400", "--env-arg"]


def test_the_headline_command_solves_cartpole(pgzoo_cli):
    result = pgzoo_cli("run", "--algo", "a3c", "--advantage", "gae", "--json").json
    assert result["eval_return"] >= 400
    assert (result["parts"]["advantage"], result["parts"]["runner"]) == ("gae", "async")
    assert {
        "steps",
        "updates",
        "train_seconds",
        "stopped_early",
        "weights_sha256",
        "run_dir",
    } < set(result)


def test_run_prints_tables_and_keeps_users_text_as_text(pgzoo_cli):
    outcome = pgzoo_cli(
        "run", "--ALGO", "A2C", "--rollout_steps", 4, "--steps", "1e3", "--out", "[red]:x:"
    )
    assert all(
        text in outcome.stdout
        for text in ("n-step", "rollout-steps=4", "Greedy return", "[red]:x:")
    )
    assert "steps/s" in outcome.stderr and "preset" in outcome.stderr
    assert "\x1b" not in outcome.stdout + outcome.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--algo a3d", "Did you mean 'a3c'"),
        ("", "Choose an algorithm with --algo"),
        ("--algo a2c --advantage gea", "Did you mean 'gae'"),
        ("--algo a2c --gamma 1.5", "--gamma must be a number at least 0 and at most 1"),
        ("--algo a2c --gama 0.5", "--gamma"),
        ("--algo a2c --preset tuned", "Unknown a2c preset"),
        ("--algo a2c --env Nowhere-v0", "Unknown environment"),
        ("--algo a2c --workers 2", "--workers would have no effect"),
        ("--algo a2c --gae-lambda 0.5", "use it with --advantage gae"),
        ("--algo a2c --policy deterministic", "needs a stochastic policy"),
        (
            "--algo a2c --hidden 16000,16000,16000,16000,16000,16000,16000,16000,16000"
            + ",16000" * 50,
            "Lower --hidden",
        ),
        ("--algo spg --min-scale 2", "must not exceed --max-scale"),
        ("--algo ddpg --advantage gae", "--advantage gae would have no effect"),
        ("--algo ddpg --env CartPole-v1", "needs continuous actions, which CartPole-v1 lacks"),
        ("--algo reinforce --advantage gae", "Use --baseline value"),
        ("--algo a2c --config none.toml", "Cannot read 'none.toml'"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_request_exits_2_and_leaves_nothing(flags, message, pgzoo_cli, tmp_path):
    outcome = pgzoo_cli("run", *flags.split())
    assert (outcome.status, outcome.stdout) == (2, "")
    assert message in outcome.stderr
    assert not any(tmp_path.iterdir())


def test_a_failing_environment_exits_1_in_a_line(pgzoo_cli):
    outcome = pgzoo_cli("run", *FAULTY, "fault=raise", "--json")
    assert (outcome.status, outcome.stdout, outcome.stderr.count("\n")) == (1, "", 1)
    assert "the pump [/bold] is dry" in outcome.stderr


@pytest.mark.parametrize("runner", ["sync", "async"])
def test_json_is_alone_on_stdout_whatever_the_environment_prints(runner, pgzoo_process):
    output, errors = pgzoo_process(
        "run", *FAULTY, "fault=print", "--runner", runner, "--json"
    ).communicate()
    assert json.loads(output)["steps"] == 400
    assert "noise from Python" in errors


def test_sigterm_during_the_last_evaluation_is_not_blamed_on_the_environment(pgzoo_process):
    flags = ["fault=terminate", "--env-arg", "at=60", "--eval-episodes", 200]
    process = pgzoo_process("run", *FAULTY, *flags)
    assert "Error" not in process.communicate()[1] and process.returncode == 143


def test_help_follows_the_parts_chosen(pgzoo_cli):
    bare, a2c, gae = (
        pgzoo_cli("run", *flags.split(), "--help").stdout
        for flags in ("", "--algo a2c", "--algo a2c --advantage gae")
    )
    assert "--gamma" in bare and "--rollout-steps" not in bare
    assert "--rollout-steps" in a2c and "--gae-lambda" not in a2c and "--tau" not in a2c
    assert "--gae-lambda" in gae


@pytest.mark.parametrize("kind", [*ALL_KINDS.values(), "plugins", "Target_Sync"])
def test_list_and_show_cover_every_kind(kind, pgzoo_cli):
    entries = pgzoo_cli("list", kind, "--json").json
    assert entries and all({"name", "kind", "summary", "plugin"} <= set(entry) for entry in entries)
    table = pgzoo_cli("list", kind).stdout
    assert "…" not in table and max(map(len, table.splitlines())) <= 80
    for entry in entries:
        assert entry["name"] in table
        if kind != "plugins":
            name = f"{entry['kind']}:{entry['name']}"
            assert pgzoo_cli("show", name, "--json").json == entry
            assert pgzoo_cli("show", name).status == 0


def test_the_algorithms_show_their_parts_and_action_spaces(pgzoo_cli):
    algorithms = {entry["name"]: entry for entry in pgzoo_cli("list", "--json").json}
    assert set(RECIPES) <= set(algorithms)
    assert algorithms["a3c"]["actions"] == ["discrete", "continuous", "mixed"]
    assert algorithms["ddpg"]["actions"] == ["continuous"]
    assert algorithms["ddpg"]["parts"]["target-sync"] == "soft"


def test_no_name_is_broken_at_80_columns(pgzoo_cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = pgzoo_cli("list").stdout.splitlines()
    for entry in pgzoo_cli("list", "--json").json:
        assert any(x.startswith(f"{entry['name']} ") and entry["summary"] in x for x in lines)
    assert len(pgzoo_cli("show", "a3c").stdout.splitlines()) <= 60
    assert "2^63" in pgzoo_cli("show", "a3c", "--all").stdout
    assert pgzoo_cli("show", "ppo", "--json").json["kind"] == "algorithm"


@pytest.mark.parametrize(
    "arguments", [["list"], ["show", "a3c"], ["run", "--algo", "a3c", "--help"]]
)
def test_looking_around_imports_neither_torch_nor_gymnasium(arguments):
    assert not imported_by(*arguments) & {"torch", "gymnasium", "numpy"}


def test_looking_at_a_run_does_not_import_torch():
    assert "torch" not in imported_by("show", quick().run_dir)


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "pgzoo", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    return imported


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("run --algo a2c --device gpu", "Did you mean 'cuda'?"),
        ("run --algo a2c --total-timesteps 9", "--steps"),
        ("run --algo a2c,ppo", "Only pgzoo compare takes a list"),
        ("run --algo a2c --baseline gae", "The advantage 'gae' is of another kind"),
        ("run --algo a2c --advantage mine", "needs --plugin"),
        ("compare --algo a2c --lr 1e-3,3e-3", "--vary"),
        ("compare --algo a2c --advantage gae --advantage td", "use --advantage A,B"),
        ("compare --algo a2c --lr 1e-3 --lr 1e-2", "use --vary lr=A,B"),
    ],
)
def test_a_usual_mistake_gets_its_fix(command, hint, pgzoo_cli):
    outcome = pgzoo_cli(*command.split())
    assert outcome.status == 2
    assert hint in outcome.stderr
