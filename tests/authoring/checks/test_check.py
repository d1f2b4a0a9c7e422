from functools import wraps
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box

import pgzoo
from pgzoo.authoring.checks import api
from pgzoo.discovery.registry import Registry
from pgzoo.run_folder.manifest import config_text
from tests.helpers import ENV_FILE
from tests.tiny_envs import Counter, Faulty

FAULTY_PARTS = Path(__file__).with_name("faulty_parts.py")
BUILT_IN = [f"{e.kind}:{e.name}" for e in Registry().entries() if e.plugin == "builtin"]


def details(checked, status):
    return " ".join(finding.detail for finding in checked.findings if finding.status == status)


PASSED = set()


def once_for_each_mix(check):
    """A recipe's parts are all tried in the same mix, and its whole runs are the same each time."""

    @wraps(check)
    def checked(bed):
        key = (check, config_text(bed.plan()), frozenset(bed.mix.space_tags))
        if key not in PASSED:
            check(bed)
            PASSED.add(key)

    return checked


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_part_passes(name, monkeypatch):
    kind = name.partition(":")[0]
    checks = [once_for_each_mix(c) if c in api._TRAINS else c for c in api._BY_KIND.get(kind, ())]
    monkeypatch.setitem(api._BY_KIND, kind, checks)
    checked = pgzoo.check(name, compile=False)
    assert checked.passed and not details(checked, "warn"), checked


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("leaking-trace", "leak into the episode before it, across a truncated step"),
        ("truncation-as-terminal", "treats truncation as terminal"),
        ("immortal", "bootstraps past a termination"),
        ("extra-dimension", "shape [5, 7, 1], where [5, 7] was expected"),
        ("double-precision", "dtype torch.float64"),
        ("wrong-signature", "called as estimator(rollout, value, next_value)"),
        ("in-place", "changed its input next_value in place"),
        ("reversed-sign", "sign reversed"),
        ("own-generator", "Two runs with one seed"),
        ("unsaved-state", "some state is not saved"),
        ("peeking", "depends on its own reward"),
        ("broadcasting", "[35, 1] and [35] became [35, 35]"),
        ("reversed-copy", "The copy is reversed"),
        ("detached-layer", "first.weight never changed"),
        ("wrong-density", "log_prob is not the density"),
        ("shared-noise", "Every environment got the same action"),
        ("mixing-rows", "depends on the rest of its batch"),
        ("false-transitions", "does not follow from its observation"),
    ],
)
def test_a_faulty_part_is_caught_and_its_fault_named(name, fault):
    checked = pgzoo.check(name, plugins=[FAULTY_PARTS], compile=False)
    assert not checked.passed
    assert fault in details(checked, "fail"), checked


def test_the_command_exits_1_on_a_fault(pgzoo_cli):
    outcome = pgzoo_cli("check", "extra-dimension", "--plugin", FAULTY_PARTS)
    assert outcome.status == 1
    assert "fail" in outcome.stdout and "advantage:extra-dimension" in outcome.stderr


def test_an_environment_gets_its_list_of_algorithms(pgzoo_cli):
    (report,) = pgzoo_cli(
        "check", "--env", f"{ENV_FILE}:Boiler", "--env-arg", "discrete=true", "--json"
    ).json
    assert {finding["status"] for finding in report["findings"]} == {"pass"}
    fitting = report["findings"][-1]["detail"].split(", ")
    assert "a3c" in fitting and "ddpg" not in fitting


class Unseeded(Counter):
    def observe(self):
        return np.random.default_rng().random(1, np.float32)


class OutOfBounds(Counter):
    observation_space = Box(0, 1, (1,))


@pytest.mark.parametrize(
    ("env", "status", "message"),
    [
        (Unseeded, "fail", "draw every random number from self.np_random"),
        (lambda: Faulty("nan-reward"), "fail", "NaN or infinite reward"),
        (lambda: Faulty("old-api"), "fail", "must return observation, reward, terminated"),
        (lambda: Counter(length=None), "warn", "No episode ended"),
        (OutOfBounds, "warn", "is outside Box"),
    ],
)
def test_a_faulty_environment_is_caught(env, status, message):
    assert message in details(pgzoo.check_env(env), status)
