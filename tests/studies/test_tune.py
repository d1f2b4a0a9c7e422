import json
import shutil
from pathlib import Path

import pytest

import pgzoo
from pgzoo import Option
from pgzoo.authoring.checks.tasks import Recall
from pgzoo.base import extras
from pgzoo.discovery.registry import Registry
from pgzoo.studies.tune.search_space import search_space
from tests.helpers import ENV_FILE, plan_for

pytestmark = pytest.mark.usefixtures("no_figures")

# The sign decides whether the agent learns the right answer or the wrong one.
PLUGIN = """
import pgzoo
from pgzoo_plugins.advantages.reward_to_go import reward_to_go

def signed(rollout, value, next_value, *, sign):
    advantage, target = reward_to_go(rollout, value, next_value, gamma=1)
    return sign * advantage, target

@pgzoo.hookimpl
def pgzoo_advantages():
    sign = pgzoo.Option("sign", float, -0.5, "Its factor.", at_least=-1, at_most=1)
    return [pgzoo.PartSpec("signed", "Scaled", signed, options=[sign])]
"""


def test_tuning_prunes_resumes_rescores_and_writes_a_config(pgzoo_cli):
    Path("signed.py").write_text(PLUGIN)
    command = (
        f"tune --algo reinforce --env {Recall.__module__}:Recall --plugin signed.py "
        "--advantage signed --lr 0.03 --gamma 1 --entropy 0 --hidden 8 --steps 800 "
        "--seeds 3 --cores 1 --out t --json"
    ).split()
    first = pgzoo_cli(*command, "--trials", 4).json
    assert first["space"] == {"sign": "-1 to 1"}
    (journal,) = Path("t").glob("search-*/journal.log")
    with journal.open("a") as file:  # as a kill leaves it: a trial under way, and half a line
        begun = {
            "op_code": 4,
            "worker_id": "w",
            "study_id": 0,
            "datetime_start": "2027-01-01T00:00:00",
        }
        file.write(json.dumps(begun) + '\n{"op_co')

    tuned = pgzoo_cli(*command, "--trials", 10).json
    trials = tuned["trials"]
    assert len(trials) == 10 and trials[:4] == first["trials"]
    assert len({trial["settings"]["sign"] for trial in trials}) == 10
    assert {trial["state"] for trial in trials} == {"finished", "pruned"}
    assert tuned["best"]["sign"] > 0
    assert {row["label"]: row["iqm"] for row in tuned["rows"]} == {"tuned": 1, "untuned": 0}
    searched = [json.loads(p.read_text()) for p in journal.parent.glob("trial-*/result.json")]
    assert min(result["seed"] for result in searched) > 2

    alone = pgzoo_cli("run", "--config", tuned["config"], "--json").json
    rescored = Path(tuned["rows"][0]["runs"][0]["run_dir"], "result.json")
    assert alone["weights_sha256"] == json.loads(rescored.read_text())["weights_sha256"]


def test_ranges_follow_from_the_declarations():
    options = [
        Option("stated", float, 0.5, "", above=0, search=(0.25, 2)),
        Option("bounded", float, 0.5, "", at_least=0, at_most=1),
        Option("open_ended", int, 20, "", at_least=5, at_most=10**6),
        Option("switch", bool, True, ""),
        Option("unknowable", float, 0, ""),
    ]

    class Plugin:
        @pgzoo.hookimpl
        def pgzoo_advantages(self):
            return [pgzoo.PartSpec("mine", "", print, options=options)]

    plan = plan_for("reinforce", advantage="mine", plugins=[Plugin()])

    def space(asked):
        return {
            d.option.name: str(d)
            for d in search_space(plan, asked, ["gamma", "entropy"], Registry())
        }

    assert space(None) == {
        "lr": "0.0001 to 0.03, log scale",
        "stated": "0.25 to 2",
        "bounded": "0 to 1",
        "open_ended": "5 to 200, log scale",
        "switch": "false or true",
    }
    assert space(["lr=0.1:0.2", "hidden=[8,8],16"]) == {"lr": "0.1 to 0.2", "hidden": "8,8 or 16"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--advantage td,gae", "--advantage takes one value"),
        ("--search gama", "Did you mean 'gamma'"),
        ("--search hidden", "declares no range"),
        ("--search gamma=0.5:2", "--gamma must be"),
        ("--search lr=0.2:0.1", "must rise"),
        ("--search seed", "cannot be searched"),
        ("--search lr --lr 0.1", "both set and searched"),
        ("--trials 0", "--trials must be"),
        ("--eval-episodes 0", "scored by evaluation"),
    ],
)
def test_a_bad_search_is_refused(pgzoo_cli, flags, message):
    outcome = pgzoo_cli("tune", "--algo", "a2c", *flags.split())
    assert outcome.status == 2 and message in outcome.stderr and not list(Path().iterdir())


def test_a_search_whose_trials_all_fail_says_why():
    with pytest.raises(pgzoo.RunFailed, match=r"Every trial failed.*pump"):
        pgzoo.tune("a2c", f"{ENV_FILE}:Faulty", env_args={"fault": "raise"}, trials=2)


def test_a_missing_optuna_names_its_extra(pgzoo_cli, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    clone = Path(pgzoo.__file__).parents[1]
    assert f"pip install -e '{clone}[tune]'" in pgzoo_cli("tune", "--algo", "a2c").stderr
    monkeypatch.setattr(extras, "_CLONE", Path("site-packages"))
    assert 'pip install ".[tune]"' in pgzoo_cli("tune", "--algo", "a2c").stderr


def test_a_trial_that_has_collapsed_is_pruned_however_good_it_was():
    import optuna

    from pgzoo.studies.tune.search import _BelowTheMedian

    study = optuna.create_study(direction="maximize", pruner=_BelowTheMedian())
    for returns in [*[[1, 2, 3]] * 4, [9, 9, 2]]:
        trial = study.ask()
        for stage, value in enumerate(returns, 1):
            trial.report(value, stage)
        assert trial.should_prune() == (returns[0] == 9)
        study.tell(trial, 3)


def test_the_config_holds_the_untuned_settings_if_they_lead(pgzoo_cli):
    flags = "--algo a2c --steps 8000 --trials 1 --seeds 2 --search lr=1e-9,2e-9 --search optimizer"
    outcome = pgzoo_cli("tune", *flags.split(), "--out", "study", "--json")
    assert outcome.json["leader"] == "untuned" and "The untuned settings lead" in outcome.stderr
    assert "e-09" not in Path("study/best.toml").read_text()


def test_a_search_of_format_1_is_carried_on():
    shutil.copytree(Path(__file__).with_name("search-format-1"), "study")
    small = {"steps": 200, "hidden": 8, "eval_episodes": 1, "preset": "none", "search": "lr"}
    tuned = pgzoo.tune("a2c", "Pendulum-v1", **small, trials=2, seeds=1, out="study")
    assert len(tuned.trials) == 2 and len([*Path("study").glob("search-*")]) == 1
