"""The process in which a worker's runs train, one after another.

A run seeds global generators and sets torch's threads, so it cannot share a process with another.
It may start processes, which the daemonic workers of Dask may not, and it may crash. So this is
a program of its own, and no child of `multiprocessing`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from pgzoo.discovery.user_files import use_copies
from pgzoo.parallel.processes import Channel, describe_death
from pgzoo.studies.execution.remote.messages import (
    MODULES,
    NAMED_FILES,
    WORKING_FOLDER,
    Files,
    Order,
    write_files,
)
from pgzoo.studies.execution.remote.versions import Versions
from pgzoo.studies.execution.tasks import Killed, News

_TICK = 0.1  # seconds


class RunProcess:
    """The worker's handle on the process, and on its scratch folder."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="pgzoo-"))
        self._study = ""
        self._user_code: Files = {}
        self._versions: Versions = {}
        for name in (MODULES, WORKING_FOLDER):
            (self.folder / name).mkdir()
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        # Dask sets this, and it would cost every large tensor its page faults again.
        variables.pop("MALLOC_TRIM_THRESHOLD_", None)
        ours, theirs = Pipe()
        arguments = [theirs.fileno(), os.getpid(), self.folder]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # what an environment prints must not land in a caller's JSON
                pass_fds=[theirs.fileno()],
                cwd=self.folder / WORKING_FOLDER,
                env=variables,
                start_new_session=True,  # a terminal's Ctrl-C is for the worker to act on
            )
        self._channel = Channel(ours, None)

    def suits(self, order: Order, versions: Versions) -> bool:
        """Not if it may have imported what another study has changed since."""
        unchanged = self._user_code.items() <= order.user_code.items()
        unchanged &= self._versions.items() <= versions.items()
        return self._process.poll() is None and (unchanged or order.study == self._study)

    def unpack(self, order: Order, versions: Versions) -> None:
        new = {name: data for name, data in order.user_code.items() if name not in self._user_code}
        write_files(self.folder, new)
        self._study = order.study
        self._user_code |= new
        self._versions |= versions

    def send(self, message: object) -> None:
        with suppress(OSError):  # if it has died, `hear` says how
            self._channel.send(message)

    def hear(self) -> News | None:
        """Its next news, if that comes in a moment."""
        with suppress(EOFError, OSError):
            if self._channel.connection.poll(_TICK):
                news: News = self._channel.receive()
                return news
            if self._process.poll() is None or self._channel.ready():
                return None
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        return Killed(describe_death("The run's process", self._process.returncode or 0))

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def dismiss(self) -> None:
        self.kill()
        self._channel.connection.close()
        shutil.rmtree(self.folder, ignore_errors=True)


def _main(descriptor: int, worker: int, folder: Path) -> None:
    def leave() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    def leave_with_worker() -> None:
        while os.getppid() == worker:
            time.sleep(_TICK)
        leave()

    threading.Thread(target=leave_with_worker, daemon=True).start()
    os.set_inheritable(descriptor, False)
    from pgzoo.studies.execution.serving import serve

    sys.path.insert(0, str(folder / MODULES))
    use_copies(folder / NAMED_FILES)
    with suppress(EOFError, OSError, KeyboardInterrupt):
        serve(Channel(Connection(descriptor), None))
    leave()


if __name__ == "__main__":
    _main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
