"""The loop of a process that trains a study's runs, one after another."""

import gc
import importlib
import pickle
import signal
from collections.abc import Sequence

from pgzoo.base.errors import PgzooError, RunFailed, describe
from pgzoo.parallel import signals
from pgzoo.parallel.processes import Channel
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.events import Event, Listener, Metrics, Notice, Progress, Result, StopTraining
from pgzoo.run_folder.provenance import ENVIRONMENT, OBJECTS, differences, loaded_by
from pgzoo.run_folder.writer import locked, make_folder
from pgzoo.studies.execution.tasks import Failed, Killed, Task
from pgzoo.training.compilation import FastSteps
from pgzoo.training.player import Player
from pgzoo.training.resuming import reopening
from pgzoo.training.session import Session
from pgzoo.training.trainer import Trainer

_MOST_RECORDED = 64
_recorded: dict[bytes, FastSteps] = {}  # by plan, for its other seeds


def serve(channel: Channel, _: object = None) -> None:
    """It receives a `Task`, or None to end the present one early, and sends its `News`."""
    # A run saves itself on a signal and then passes it on, which must not look like its end.
    signals.handle(_interrupt)
    channel.watch(
        lambda: (
            sum(player.steps for player in Player.alive)
            + sum(each.updates for each in Trainer.alive)
        )
    )
    gc.freeze()  # torch's objects stay for good, so no collection need visit them
    orphaned = False

    def listen(event: Event) -> None:
        nonlocal orphaned
        if orphaned or not isinstance(event, Progress | Metrics | Notice):
            return
        try:
            if task.sends_metrics or not isinstance(event, Metrics):
                channel.send(event)
            if channel.ready():
                channel.receive()
                raise StopTraining
        except OSError, EOFError:  # the study is ending, so save what there is
            orphaned = True
            signal.raise_signal(signal.SIGINT)

    while True:
        task = channel.receive()
        if task is None:  # a request to stop that came after its run had ended
            continue
        try:
            channel.send(_perform(task, [listen]))
        except KeyboardInterrupt:
            channel.send(Killed("The run was stopped by a signal."))
        except Exception as error:
            channel.send(Failed(str(error) if isinstance(error, PgzooError) else describe(error)))


def _interrupt(number: int, frame: object) -> None:
    raise KeyboardInterrupt


def _perform(task: Task, listeners: Sequence[Listener]) -> Result:
    """Train the run, from its checkpoint if an earlier attempt left one."""
    importlib.invalidate_caches()  # on a cluster, modules arrive with the task
    plan: Plan = pickle.loads(task.packed_plan).with_options(seed=task.seed)
    session = Session(plan, listeners, _recorded.get(task.packed_plan))
    files = {
        name: each for name, each in loaded_by(plan).items() if name not in (OBJECTS, ENVIRONMENT)
    }
    if changed := differences(task.loaded, files):
        raise RunFailed(
            f"Not trained, since {changed[0]} has changed since the study loaded it. "
            "Start the study again."
        )
    with locked(make_folder(plan, task.folder)):
        result = session.run(*reopening(task.folder, loaded=task.loaded))
    _recorded[task.packed_plan] = session.job.fast
    if len(_recorded) > _MOST_RECORDED:
        del _recorded[next(iter(_recorded))]
    return result
