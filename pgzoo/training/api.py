"""Training a run, and carrying one on."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgzoo import tags
from pgzoo.base.errors import Refused
from pgzoo.base.names import user_path
from pgzoo.display.progress import ProgressDisplay, is_interactive
from pgzoo.envs.source import Named
from pgzoo.parallel import processes
from pgzoo.parallel.launch import on_first_rank, rank_count
from pgzoo.planning.plan import Plan
from pgzoo.planning.planner import make_plan
from pgzoo.planning.request import Request
from pgzoo.run_folder.events import Listener, Result
from pgzoo.run_folder.reader import SavedRun
from pgzoo.run_folder.writer import RunWriter, locked, make_folder, require_unused

if TYPE_CHECKING:
    from pgzoo.training.session import Session

Callbacks = Listener | Sequence[Listener]


def train(
    algo: str | None = None,
    env: Named | None = None,
    *,
    out: str | Path | None = None,
    callbacks: Callbacks = (),
    progress: bool | None = None,
    **settings: Any,
) -> Result:
    """Train one agent, and save the run in `out` or in a new folder under `runs/`.

    Every flag of `pgzoo run` is a keyword, and `env` may also be a function that makes one
    environment. Each callback gets every event of the run. `progress` shows a progress bar; by
    default, in a terminal or a notebook.
    """
    request = Request({"algo": algo, "env": env, **settings})
    return train_request(request, out, callbacks, progress)


def train_request(
    request: Request, out: str | Path | None, callbacks: Callbacks, progress: bool | None
) -> Result:
    return on_first_rank(lambda: train_plan(_plan_for_launch(request), out, callbacks, progress))


def train_plan(
    plan: Plan, out: str | Path | None, callbacks: Callbacks, progress: bool | None
) -> Result:
    folder = None if out is None else user_path(out)
    if folder is not None:
        require_unused(folder)
    with _session(plan, callbacks, progress) as (session, stack):

        def create(plan: Plan) -> RunWriter:
            path = make_folder(plan, folder)
            stack.enter_context(locked(path))
            require_unused(path)  # another process may have come first
            return RunWriter(path, plan, {})

        return session.run(create, {})


def resume(
    run: str | PathLike[str],
    steps: int | str | None = None,
    *,
    checkpoint: str = "latest",
    compile: str | None = None,
    device: str | None = None,
    env: Named | None = None,
    env_args: Any = None,
    wrappers: Sequence[Named] = (),
    train_wrappers: Sequence[Named] = (),
    eval_env: Named | None = None,
    max_time: str | None = None,
    plugins: Sequence[object] = (),
    callbacks: Callbacks = (),
    progress: bool | None = None,
) -> Result:
    """Carry a run on from its checkpoint, to its own budget or to `steps` in all.

    An environment, wrapper or plugin that was given as code must be given again.
    """
    given = {"env": env, "env_args": env_args, "wrappers": wrappers, "plugins": plugins}
    given |= {"steps": steps, "compile": compile, "device": device, "max_time": max_time}
    given |= {"train_wrappers": train_wrappers, "eval_env": eval_env}
    return on_first_rank(lambda: _resume(run, checkpoint, given, callbacks, progress))


def _resume(
    run: str | PathLike[str],
    checkpoint: str,
    given: dict[str, Any],
    callbacks: Callbacks,
    progress: bool | None,
) -> Result:
    from pgzoo.training.resuming import reopening

    saved = SavedRun(run, "resume")
    with locked(saved.path):
        plan = saved.plan(given)
        saved.require_same_task(plan)
        _require_lockstep(plan, "Resume it without torchrun.")
        name = saved.checkpoint_name(checkpoint)
        if name is None and (saved.path / "result.json").exists():
            raise Refused(
                f"'{saved.path}' has ended, and its checkpoints are gone, so it cannot go on."
            )
        if name is None and plan.is_warm:
            raise Refused(f"'{saved.path}' was stopped before it began. Start it again with run.")
        if name == "best":
            raise Refused("The best checkpoint holds only the networks. Resume from the latest.")
        reopen, state = reopening(saved.path, checkpoint)
        if state and given["steps"] is not None:
            plan = _extended(plan, state["tally"])
        with _session(plan, callbacks, progress) as (session, _):
            return session.run(reopen, state)


def _plan_for_launch(request: Request) -> Plan:
    """Under torchrun, the default runner is the one that works with ranks."""
    fitting = [p.name for p in request.registry.parts("runner") if tags.LOCKSTEP in p.provides]
    if rank_count() > 1 and fitting:
        parts = request.mix(()).recipe.parts if request.get("algo") else {}
        if request.get("runner", parts.get("runner")) is None:
            request.direct.settings["runner"] = fitting[0]
    plan = make_plan(request)
    _require_lockstep(plan, f"Use --runner {' or '.join(fitting)}, or leave torchrun out.")
    return plan


def _require_lockstep(plan: Plan, fix: str) -> None:
    if rank_count() > 1 and not plan.provides(tags.LOCKSTEP):
        raise Refused(f"The {plan.parts['runner']} cannot use torchrun's ranks. {fix}")


def _extended(plan: Plan, tally: dict[str, Any]) -> Plan:
    if plan.options["steps"] < tally["steps"]:
        raise Refused(f"--steps is the run's total, and it has already taken {tally['steps']:,}.")
    stopped, tally["stopped_early"] = tally["stopped_early"], False
    return plan.with_options(stop_at=None) if stopped else plan


@contextmanager
def _session(
    plan: Plan, callbacks: Callbacks, progress: bool | None
) -> Iterator[tuple[Session, ExitStack]]:
    if plan.provides(tags.WORKER_PROCESSES) or plan.options["env_processes"]:
        processes.prepare()
    from pgzoo.training.session import Session  # imports torch, which a refusal should not wait for

    with ExitStack() as stack:
        shown = is_interactive() if progress is None else progress
        listeners: list[Listener] = [stack.enter_context(ProgressDisplay(shown))]
        listeners += [callbacks] if callable(callbacks) else callbacks
        yield Session(plan, listeners), stack
