"""What a run tells its user when it has not gone as they will have expected."""

from collections.abc import Collection, Iterator

from pgzoo import tags
from pgzoo.base.info import MOST_KEYS
from pgzoo.base.names import suggest
from pgzoo.planning.plan import Plan
from pgzoo.training.evaluation import Evaluation
from pgzoo.training.tally import Tally


def on_keys(plan: Plan, seen: Collection[str]) -> Iterator[str]:
    """`seen` are the keys of the episodes' numbers so far."""
    score = plan.options["score"]
    wanted = dict.fromkeys(plan.env.tracked, "--track")
    wanted |= {score.removeprefix("-"): "--score"} if score else {}
    for key, flag in wanted.items():
        if key not in seen:
            hint = (
                suggest(key, seen) or f" The last step's has: {', '.join([*seen][:10]) or 'none'}."
            )
            yield f"{flag}: no info has had a number under '{key}' so far.{hint}"
    if len(seen) > MOST_KEYS:
        yield f"The environment's info has over {MOST_KEYS} numbers. Only the first are reported."


def at_the_end(plan: Plan, tally: Tally, evaluation: Evaluation | None) -> Iterator[str]:
    if not tally.updates:
        waits = plan.provides(tags.WHOLE_EPISODES) and not tally.episodes
        fix = ", or cut long episodes with --episode-cap" if waits else ""
        yield f"The run ended before its first update. Raise --steps{fix}."
    elif (
        evaluation
        and plan.eval_env is None
        and plan.provides(tags.STOCHASTIC_POLICY)
        and evaluation.far_below(tally.recent)
    ):
        yield (
            "Greedy actions score far below the sampled ones of training. The task may "
            "need a random policy: score that with pgzoo eval --sample."
        )
