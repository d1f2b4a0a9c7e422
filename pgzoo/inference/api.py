"""Loading, scoring and exporting a saved run."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from pgzoo import tags
from pgzoo.base.errors import Refused
from pgzoo.base.names import match, user_path
from pgzoo.base.options import Option
from pgzoo.envs.source import Named
from pgzoo.inference.export import FORMATS, Export, export_agent
from pgzoo.inference.watching import recording, rendering
from pgzoo.learning.agent import Agent
from pgzoo.learning.learner import Learner
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.migrations import with_former_scoring
from pgzoo.run_folder.reader import SavedRun
from pgzoo.training.evaluation import Evaluation, score

_EPISODES = Option("episodes", int, None, "Episodes to score.", at_least=1, at_most=1_000_000)


def load(run: str | Path, *, checkpoint: str = "latest", plugins: Sequence[object] = ()) -> Agent:
    """The agent that a run saved. It needs no environment: `load(run).act(observation)`."""
    saved = SavedRun(run, "eval")
    return load_learner(saved, saved.plan({"plugins": plugins}, needs_env=False), checkpoint).agent


def evaluate(
    run: str | Path,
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
    plugins: Sequence[object] = (),
) -> Evaluation:
    """Score a saved agent on fresh episodes: 100 by default, or 1 with `video` or `render`."""
    if video and render:
        raise Refused("An environment renders in one way at a time. Use --video or --render.")
    count = _EPISODES.parse(episodes) or (1 if video or render else 100)
    saved = SavedRun(run, "eval")
    code = {"env": env, "env_args": env_args, "wrappers": wrappers, "plugins": plugins}
    plan = saved.plan({**code, "seed": seed, "episode_cap": episode_cap}, any_bounds=True)
    plan = with_former_scoring(plan) if saved.format == 1 else plan
    if sample and not plan.provides(tags.STOCHASTIC_POLICY):
        raise Refused(f"--sample would have no effect: the {plan.parts['policy']} has one action.")
    learner, state = _load(saved, plan, checkpoint)
    plan = rendering(plan, "human") if render else plan
    with recording(plan, user_path(video)) if video else nullcontext(plan) as plan:
        evaluation = score(plan, learner.agent, count, sample)
    return replace(evaluation, no_update=state.get("tally", {}).get("updates") == 0)


def export(
    run: str | Path,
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


def load_learner(saved: SavedRun, plan: Plan, checkpoint: str) -> Learner:
    return _load(saved, plan, checkpoint)[0]


def _load(saved: SavedRun, plan: Plan, checkpoint: str) -> tuple[Learner, dict[str, Any]]:
    name = saved.checkpoint_name(checkpoint)
    if name is None:
        raise Refused(f"'{saved.path}' has no checkpoint yet. To train it, use pgzoo resume.")
    learner = Learner(plan)
    state = saved.read(name, ["learner", "tally"])
    learner.load_named_state(state.pop("learner"))
    return learner.eval(), state
