import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from torch import nn

import pgzoo
from pgzoo import Option, Recipe, Refused, RunFailed
from pgzoo.authoring.scaffold import write_plugin
from pgzoo.base.specs import ALL_KINDS
from pgzoo.discovery.registry import Registry
from tests.helpers import plan_for, quick, trainer_for

EXAMPLES = Path(__file__).parents[2] / "plugins/examples"
ESTIMATOR = """
import pgzoo

@pgzoo.register("advantage", "{name}", options=[pgzoo.Option("{option}", float, 1.0, "Gain.")])
def estimate(rollout, value, next_value):
    return rollout.reward - value, rollout.reward
"""


def package(name, source):
    write_plugin(Path(name), "advantage", f"draft-{name}")
    Path(name, f"pgzoo_draft_{name}", "__init__.py").write_text(source)
    return name


@pytest.mark.parametrize(
    "kind", [*(kind for kind in ALL_KINDS if "env" not in kind), "environment"]
)
def test_a_new_plugin_of_each_kind_passes_its_own_test_and_trains(kind, install, pgzoo_cli):
    outcome = pgzoo_cli("new-plugin", "my folder", "--kind", kind, "--name", "My_Part")
    install("my folder")
    runpy.run_path("my folder/tests/test_my_part.py")["test_it_conforms"]()
    _, *command = outcome.stderr.splitlines()[-1].split()
    assert pgzoo_cli(*command, "--steps", 300, "--eval-episodes", 0, "--json").json["steps"] == 300


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--kind", "advantge"], "Did you mean 'advantages'"),
        (["--kind", "advantage", "--name", "gae"], "has the advantage 'gae'"),
        (["--kind", "advantage", "--name", '../x"'], "cannot name a plugin"),
    ],
)
def test_a_bad_scaffold_request_writes_nothing(flags, message, pgzoo_cli, tmp_path):
    outcome = pgzoo_cli("new-plugin", "mine", *flags)
    assert outcome.status == 2 and message in outcome.stderr
    assert not any(tmp_path.iterdir())


def test_a_scaffold_never_overwrites():
    write_plugin(Path("mine"), "advantage", None)
    with pytest.raises(Refused, match="already holds"):
        write_plugin(Path("mine"), "policy", None)


@pytest.mark.parametrize("name", ["upgo", "awr", "ppg"])
def test_the_examples_conform(name, install):
    if not any(plugin.name == name for plugin in Registry().plugins):
        install(EXAMPLES / f"pgzoo-{name}")
    checked = pgzoo.check(name, compile=False)
    assert checked.passed, checked


@pytest.mark.parametrize("way", ["installed", "file", "script"])
def test_each_way_in_reaches_the_workers(way, install, capsys):
    source, settings = ESTIMATOR.format(name="mine", option="gain"), {}
    if way == "installed":
        install(package("mine", source))
    elif way == "file":
        Path("mine.py").write_text(source)
        settings = {"plugin": "mine.py"}
    else:
        for _ in range(2):  # as when a notebook's cell is run again

            @pgzoo.register("advantage", "mine", options=[Option("gain", float, 1.0, "Gain.")])
            class Mine(nn.Module):
                def forward(self, rollout, value, next_value):
                    return rollout.reward - value, rollout.reward

    result = quick("a3c", advantage="mine", gain=2, **settings)
    assert result.parts["advantage"] == "mine" and result.updates > 0
    assert "eagerly" not in capsys.readouterr().err
    assert "gain = 2.0" in (result.run_dir / "config.toml").read_text()


def test_a_plugins_options_become_flags_and_help(pgzoo_cli):
    Path("mine.py").write_text(ESTIMATOR.format(name="mine", option="my_gain"))
    flags = ["run", "--algo", "a2c", "--advantage", "mine", "--plugin", "mine.py"]
    assert "--my-gain X" in pgzoo_cli(*flags, "--help").stdout
    assert "--my-gain must be a number" in pgzoo_cli(*flags, "--my-gain", "high").stderr
    assert pgzoo_cli(*flags, "--my-gain", 2, "--steps", 99, "--out", "run").status == 0
    assert "--plugin" in pgzoo_cli("eval", "run").stderr
    assert pgzoo_cli("eval", "run", "--plugin", "mine.py", "--episodes", 1).status == 0


def test_a_recipe_from_a_script():
    pgzoo.register_recipe(
        Recipe("mine", "", {"feed": "episodes", "advantage": "reward-to-go", "updater": "pg"})
    )
    assert plan_for("mine").part_names["baseline"] == "none"


def test_a_run_says_which_plugin_it_misses(install, monkeypatch):
    install(package("mine", ESTIMATOR.format(name="mine", option="gain")))
    quick(advantage="mine", out="run")
    monkeypatch.setenv("PGZOO_DISABLE_PLUGINS", "draft-mine")
    with pytest.raises(Refused, match="Install and enable the package 'pgzoo-draft-mine'"):
        pgzoo.load("run")


HOOK = "import pgzoo\n@pgzoo.hookimpl\ndef pgzoo_{}: return {}"
BROKEN = [
    ("1 / 0", r"'.*bad(.py)?'.*ZeroDivisionError"),
    ("raise SystemExit(0)", "SystemExit"),
    ("def f(:", "SyntaxError"),
    ("x = 1", "registers nothing"),
    ("def pgzoo_advantages(): return []", "must mark pgzoo_advantages with @pgzoo.hookimpl"),
    (
        HOOK.format("advantage()", "[]"),
        "unknown hook 'pgzoo_advantage'. Did you mean 'pgzoo_advantages'",
    ),
    (HOOK.format("advantages(extra)", "[]"), "bad.* hook 'pgzoo_advantages'"),
    (HOOK.format("advantages()", "[len]"), "must return a list of PartSpec"),
    (
        ESTIMATOR.format(name="GAE", option="gain"),
        "'builtin' and '.*bad' both register the advantage 'gae'",
    ),
    (
        ESTIMATOR.format(name="x", option="tau"),
        "--tau is declared by both the target-sync 'soft' .* and .*bad",
    ),
    (ESTIMATOR.format(name="x", option="seed"), "--seed is declared by both pgzoo itself"),
]


@pytest.mark.parametrize(("source", "message"), BROKEN, ids=range(len(BROKEN)))
def test_a_broken_plugin_is_named_and_all_else_works(source, message, install, pgzoo_cli):
    Path("bad.py").write_text(source)
    with pytest.raises(Refused, match=message):
        Registry(["bad.py"])
    install(package("bad", source))
    plugins = {entry["name"]: entry for entry in pgzoo_cli("list", "plugins", "--json").json}
    assert "draft-bad" in plugins["draft-bad"]["error"] and not plugins["draft-bad"]["parts"]
    outcome = pgzoo_cli(
        "run", "--algo", "a2c", "--advantage", "gae", "--steps", 99, "--eval-episodes", 0
    )
    assert outcome.status == 0 and "draft-bad" in outcome.stderr
    assert not pgzoo_cli("--disable-plugin", "draft-bad", "list").stderr


def test_a_part_that_fails_later_is_named():
    @pgzoo.register("advantage", "tiring")
    class Tiring:
        calls = 0

        def __call__(self, rollout, value, next_value):
            self.calls += 1
            assert self.calls < 4, "enough"
            return rollout.reward, rollout.reward

    with pytest.raises(
        RunFailed, match=r"advantage 'tiring' of the plugin 'script' failed at step 256"
    ):
        quick(advantage="tiring")


def test_an_unknown_parameter_is_named():
    pgzoo.register("advantage", "mine")(lambda rollout, value, next_value, *, gama: None)
    with pytest.raises(Refused, match=r"takes 'gama'.*Did you mean 'gamma'"):
        quick(advantage="mine")


def test_fifty_plugins_are_listed_without_torch(install):
    for index in range(50):
        write_plugin(Path("all", str(index)), "advantage", f"number-{index}")
        install(Path("all", str(index)))
    command = [sys.executable, "-X", "importtime", "-m", "pgzoo", "list", "advantages"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path[:100])}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "number-49" in done.stdout and " torch\n" not in done.stderr


def test_the_matrix_of_parts_and_algorithms(pgzoo_cli):
    fits = {
        entry["name"]: entry["algorithms"]
        for entry in pgzoo_cli("list", "advantages", "--matrix", "--json").json
    }
    assert (fits["n-step"]["a3c"], fits["gae"]["a3c"], fits["gae"]["ddpg"]) == ("own", "fits", "no")


def test_an_explorer_gets_the_live_policy():
    @pgzoo.register("explorer", "curious", provides=[pgzoo.tags.SAMPLED_ACTIONS])
    class Curious:
        def __init__(self, policy):
            self.policy = policy

    trainer = trainer_for(explorer="curious")
    assert trainer.explorer.policy is trainer.learner.agent.policy


def test_workers_refuse_weights_that_they_cannot_share():
    @pgzoo.register("advantage", "learned")
    class Learned(nn.Linear):
        def __init__(self):
            super().__init__(1, 1)

        def forward(self, rollout, value, next_value):
            return rollout.reward, rollout.reward

    with pytest.raises(Refused, match=r"advantage\.weight is not among them"):
        quick("a3c", advantage="learned")


def test_a_failing_logger_is_named_and_the_run_is_saved():
    @pgzoo.register("logger", "flaky")
    class Flaky:
        def __call__(self, event):
            assert not isinstance(event, pgzoo.Metrics)

        def close(self):
            pass

    with pytest.raises(RunFailed, match="logger 'flaky' of the plugin 'script' failed"):
        quick(logger="flaky", out="run")
    assert pgzoo.load("run").act([0, 0, 0, 0]) in (0, 1)
