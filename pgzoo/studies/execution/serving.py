"""The loop of a process that trains a study's runs, one after another."""

import gc
import importlib
import pickle
import signal
from collections.abc import Sequence

from pgzoo.base.errors import PgzooError, describe
from pgzoo.parallel.processes import Channel
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.events import Event, Listener, Metrics, Notice, Progress, Result, StopTraining
from pgzoo.run_folder.reader import SavedRun
from pgzoo.run_folder.writer import RunWriter, locked, make_folder
from pgzoo.studies.execution.tasks import Failed, Killed, Task
from pgzoo.training.session import Session


def serve(channel: Channel, _: object = None) -> None:
    """It receives a `Task`, or None to end the present one early, and sends its `News`."""
    # A run saves itself on a signal and then passes it on, which must not look like its end.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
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
        except (OSError, EOFError):  # the study is ending, so save what there is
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


def _perform(task: Task, listeners: Sequence[Listener]) -> Result:
    """Train the run, from its checkpoint if an earlier attempt left one."""
    importlib.invalidate_caches()  # on a cluster, modules arrive with the task
    plan: Plan = pickle.loads(task.packed_plan).with_options(seed=task.seed)
    folder = task.folder
    state = {}
    with locked(make_folder(plan, folder)):
        if (folder / "config.toml").exists():
            saved = SavedRun(folder, "resume")
            state = saved.read(name) if (name := saved.checkpoint_name("latest")) else {}
        sizes = state.get("log_sizes", {})
        return Session(plan, listeners).run(lambda plan: RunWriter(folder, plan, sizes), state)
