"""Loading, scoring and exporting a saved run."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from pgzoo import tags
from pgzoo.base.errors import Refused
from pgzoo.base.names import match, user_path
from pgzoo.base.options import Option
from pgzoo.envs.arguments import split_arguments
from pgzoo.envs.source import Named
from pgzoo.inference.export import FORMATS, Export, export_agent
from pgzoo.inference.watching import recording, rendering
from pgzoo.learning.agent import Agent
from pgzoo.run_folder.migrations import with_former_scoring
from pgzoo.run_folder.reader import SavedRun
from pgzoo.training.evaluation import Evaluation, Scorer
from pgzoo.training.loading import load_learner, load_with_tally

_EPISODES = Option("episodes", int, None, "Episodes to score.", at_least=1, at_most=1_000_000)


def load(
    run: str | PathLike[str], *, checkpoint: str = "latest", plugins: Sequence[object] = ()
) -> Agent:
    """The agent that a run saved. It needs no environment: `load(run).act(observation)`."""
    saved = SavedRun(run, "eval")
    learner = load_learner(saved, saved.plan({"plugins": plugins}, needs_env=False), checkpoint)
    learner.agent.judge = learner.values
    return learner.agent


def evaluate(
    run: str | PathLike[str],
    episodes: int | str | None = None,
    *,
    sample: bool = False,
    seed: int | str | None = None,
    episode_cap: int | str | None = None,
    video: str | Path | None = None,
    render: bool = False,
    checkpoint: str = "latest",
    env: Named | None = None,
    env_args: Any = None,
    wrappers: Sequence[Named] = (),
    eval_env: Named | None = None,
    eval_env_args: Any = None,
    track: Sequence[str] = (),
    plugins: Sequence[object] = (),
) -> Evaluation:
    """Score a saved agent on fresh episodes: 100 by default, or 1 with `video` or `render`."""
    if video and render:
        raise Refused("An environment renders in one way at a time. Use --video or --render.")
    count = _EPISODES.parse(episodes) or (1 if video or render else 100)
    saved = SavedRun(run, "eval")
    code = {"env": env, "env_args": env_args, "wrappers": wrappers, "plugins": plugins}
    # An argument that is given now wins over the run's own held-out one.
    stored = split_arguments(saved.config.settings.get("eval_env_args", []))
    again = {key: value for key, value in split_arguments(env_args or []).items() if key in stored}
    code |= {"eval_env": eval_env, "eval_env_args": again | split_arguments(eval_env_args or [])}
    plan = saved.plan(
        {**code, "track": track, "seed": seed, "episode_cap": episode_cap}, any_bounds=True
    ).for_scoring()
    plan = with_former_scoring(plan) if saved.format == 1 else plan
    if sample and not plan.provides(tags.STOCHASTIC_POLICY):
        raise Refused(f"--sample would have no effect: the {plan.parts['policy']} has one action.")
    learner, tally = load_with_tally(saved, plan, checkpoint)
    plan = rendering(plan, "human") if render else plan
    with recording(plan, user_path(video)) if video else nullcontext(plan) as plan:
        evaluation = Scorer(plan, learner.agent, sample).score(count)
    return replace(evaluation, no_update=tally.get("updates") == 0)


def export(
    run: str | PathLike[str],
    format: str | None = None,
    *,
    out: str | Path | None = None,
    checkpoint: str = "latest",
    plugins: Sequence[object] = (),
) -> Export:
    """Write a run's greedy policy as ONNX or as a `torch.export` program, and verify the file."""
    format = match(format or (Path(out).suffix[1:] if out else "") or "onnx", FORMATS, "format")
    saved = SavedRun(run, f"export --format {format}")
    agent = load_learner(saved, saved.plan({"plugins": plugins}, needs_env=False), checkpoint).agent
    return export_agent(agent, format, user_path(out or saved.path / f"policy.{format}"))
