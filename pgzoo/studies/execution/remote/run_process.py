"""The process in which a worker's runs train, one after another.

A run seeds global generators and sets torch's threads, so it cannot share a process with another.
It may start processes, which the daemonic workers of Dask may not, and it may crash. So this is
a program of its own, and no child of `multiprocessing`.
"""

import faulthandler
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Client, Listener
from pathlib import Path
from typing import cast

import psutil

from pgzoo.discovery.user_files import use_copies
from pgzoo.parallel import watchdog
from pgzoo.parallel.processes import Channel, Pulse, describe_death, describe_stall
from pgzoo.studies.execution.remote.messages import (
    MODULES,
    NAMED_FILES,
    WORKING_FOLDER,
    Files,
    Order,
    write_files,
)
from pgzoo.studies.execution.remote.versions import Versions
from pgzoo.studies.execution.tasks import STALL_TIMEOUT, Failed, Killed, News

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
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(os.getpid()), self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self.folder / WORKING_FOLDER,
            env=variables,
            start_new_session=True,  # a terminal's Ctrl-C is for the worker to act on
        )
        watchdog.adopt(self._process.pid)
        # It listens on a private pipe or socket file, since Windows hands no descriptor down.
        key, (to_it, from_it) = os.urandom(32), (self._process.stdin, self._process.stdout)
        assert to_it and from_it
        with to_it:
            to_it.write(key)
        with from_it:
            address = os.fsdecode(from_it.readline().strip())
        self._channel = Channel(Client(address, authkey=key))
        self._silence = 0.0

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

    def hear(self, timeout: float) -> News | None:
        """Its next news, if that comes in a moment. `timeout` seconds of none are a stall."""
        with suppress(EOFError, OSError):
            if self._channel.connection.poll(_TICK):
                self._silence, news = 0, self._channel.receive()
                return None if isinstance(news, Pulse) else cast(News, news)
            self._silence += _TICK
            if self._silence > timeout:
                return Failed(describe_stall("The run's process", timeout, STALL_TIMEOUT.flag))
            if self._process.poll() is None or self._channel.ready():
                return None
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        return Killed(describe_death("The run's process", self._process.returncode or 0))

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        watchdog.adopt(self._process.pid, alive=False)

    def dismiss(self) -> None:
        self.kill()
        self._channel.connection.close()
        shutil.rmtree(self.folder, ignore_errors=True)


def _main(worker: psutil.Process, folder: Path) -> None:
    def leave() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    def has_ended(seconds: float) -> bool:
        time.sleep(seconds)
        return os.getppid() != parent or not worker.is_running()

    parent = os.getppid()
    with Listener(authkey=sys.stdin.buffer.read()) as listener:
        os.write(1, os.fsencode(str(listener.address)) + b"\n")
        os.dup2(2, 1)  # what an environment prints must not land in a caller's JSON
        channel = Channel(listener.accept())
    faulthandler.enable()
    channel.beat_until_orphaned(has_ended, leave)
    from pgzoo.studies.execution.serving import serve

    sys.path.insert(0, str(folder / MODULES))
    use_copies(folder / NAMED_FILES)
    with suppress(EOFError, OSError, KeyboardInterrupt):
        serve(channel)
    leave()


if __name__ == "__main__":
    _main(psutil.Process(int(sys.argv[1])), Path(sys.argv[2]))
