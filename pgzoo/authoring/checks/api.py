"""Which checks each kind of part gets."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pgzoo.authoring.checks import environments, estimators, other_kinds, updates, whole_runs
from pgzoo.authoring.checks.findings import Checked, Fault, Finding, run_checks
from pgzoo.authoring.checks.testbed import Testbed, find_testbed
from pgzoo.base.seeds import own_streams
from pgzoo.base.specs import PartSpec, Recipe
from pgzoo.discovery.registry import Registry
from pgzoo.envs.source import EnvSource, Named

Check = Callable[[Testbed], str | None]

_UPDATE: list[Check] = [
    updates.inputs_left_unchanged,
    updates.no_accidental_broadcast,
    updates.gradient_reaches_every_weight,
]
_REPEATS: list[Check] = [whole_runs.seeding, whole_runs.state_survives_save_and_load]
_TRAINS: list[Check] = [
    *_REPEATS,
    whole_runs.compiled_agrees_with_eager,
    whole_runs.learns_a_known_task,
]
_BY_KIND: dict[str, list[Check]] = {
    "advantage": [
        estimators.values_left_unchanged,
        estimators.no_leak_across_episodes,
        estimators.truncation_against_termination,
        estimators.more_reward_more_credit,
        *_UPDATE,
        *_TRAINS,
    ],
    "baseline": [
        estimators.blind_to_the_action,
        *_UPDATE,
        updates.termination_and_truncation,
        *_TRAINS,
    ],
    "updater": [*_UPDATE, updates.termination_and_truncation, *_TRAINS],
    "critic": [*_UPDATE, updates.termination_and_truncation, *_TRAINS],
    "algorithm": [*_UPDATE, updates.termination_and_truncation, *_TRAINS],
    "policy": [other_kinds.log_prob_matches_samples, *_UPDATE, *_TRAINS],
    "network": [
        other_kinds.rows_stay_apart,
        other_kinds.learning_sees_what_acting_saw,
        *_UPDATE,
        *_TRAINS,
    ],
    "explorer": [other_kinds.explores_as_declared, *_TRAINS],
    "target-sync": [other_kinds.target_follows_online, *_TRAINS],
    "feed": [other_kinds.only_true_transitions, *_TRAINS],
    "optimizer": [other_kinds.descends_a_bowl, *_TRAINS],
    "schedule": [other_kinds.goes_from_start_to_end, *_TRAINS],
    "reward": [other_kinds.rewards_are_finite_and_leave_the_batch, *_UPDATE[1:], *_TRAINS],
    "runner": [*_REPEATS, whole_runs.learns_a_known_task],
    "logger": _REPEATS,
    "vector-env": _REPEATS,
}


def check(name: str, *, plugins: Sequence[object] = (), compile: bool = True) -> Checked:
    """Check the part or algorithm `NAME` or `KIND:NAME`. `compile=False` builds no native code."""
    registry = Registry(plugins)
    return check_entry(registry.find_one(name), registry, compile)


def check_entry(entry: PartSpec | Recipe, registry: Registry, compile: bool) -> Checked:
    subject = f"{entry.kind}:{entry.name}"
    if entry.kind == "env-family":
        return Checked(subject, [Finding("fits a mix", "skip", "Check one of its ids with --env.")])
    try:
        bed = find_testbed(entry, registry, compile)
    except Fault as fault:
        return Checked(subject, [Finding("fits a mix", "fail", str(fault))])
    with own_streams(0):
        return Checked(
            subject, run_checks(bed, [whole_runs.shapes_and_dtypes, *_BY_KIND[entry.kind]])
        )


def check_env(
    env: Named,
    *,
    env_args: Any = None,
    wrappers: Sequence[Named] = (),
    hide: Sequence[str] = (),
    plugins: Sequence[object] = (),
) -> Checked:
    """Check an environment. The last finding lists the algorithms that fit it."""
    registry = Registry(plugins)
    source = EnvSource.parse(env, [env_args or {}], wrappers).resolved(registry.parts("env-family"))
    with own_streams(0):
        subject = environments.EnvUnderTest(replace(source, hidden=tuple(hide)), registry)
        return Checked(source.name, run_checks(subject, environments.checks_for(subject)))
