"""Run commands as fresh processes and measure their wall time and memory (Linux only)."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Reading PSS walks the page tables, so sampling faster would slow the run being measured.
SAMPLE_SECONDS = 0.25
# These override OpenBLAS's own detection of the CPU, and would handicap the peers that use it.
DROPPED_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class RunError(Exception):
    """A contestant's process failed."""


@dataclass(frozen=True)
class Finished:
    outputs: list[str]  # each command's standard output
    seconds: float  # until the last one exited
    rss_mib: float  # the peak of the largest single process
    pss_mib: float  # the peak of the sum over all processes, shared pages counted once


def run(commands: list[list[str]], variables: dict[str, str] | None = None) -> Finished:
    """Run the commands at the same time, from the repository's root."""
    env = {key: value for key, value in os.environ.items() if key not in DROPPED_VARIABLES}
    env |= variables or {}
    with ExitStack() as stack:
        # Files, unlike pipes, never block a talkative process.
        outs = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in commands]
        errs = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in commands]
        start = time.perf_counter()
        children = []
        for command, out, err in zip(commands, outs, errs, strict=True):
            child = subprocess.Popen(
                command, stdout=out, stderr=err, cwd=ROOT, env=env, start_new_session=True
            )
            stack.callback(_kill_if_running, child)
            children.append(child)
        with _PssSampler({child.pid for child in children}) as sampler:
            rss_kib = max(_wait(child) for child in children)
            seconds = time.perf_counter() - start
        for child, err in zip(children, errs, strict=True):
            if child.returncode:
                raise RunError(f"exit status {child.returncode}\n{_read(err)[-2000:]}")
        outputs = [_read(out) for out in outs]
    return Finished(outputs, seconds, rss_kib / 1024, sampler.peak_kib / 1024)


def _read(file) -> str:
    file.seek(0)
    return file.read()


def _wait(child: subprocess.Popen) -> int:
    """Reap the child and return the largest peak RSS, in KiB, of it and its descendants."""
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss


def _kill_if_running(child: subprocess.Popen) -> None:
    # In a session of its own, the child does not see the terminal's Ctrl-C.
    if child.poll() is None:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()


class _PssSampler(threading.Thread):
    """Tracks the peak summed PSS of all processes in the given POSIX sessions."""

    def __init__(self, leaders: set[int]):
        super().__init__(daemon=True)
        self.leaders = leaders
        self.peak_kib = 0
        self.done = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.join()

    def run(self):
        while not self.done.wait(SAMPLE_SECONDS):
            pids = (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit())
            self.peak_kib = max(self.peak_kib, sum(map(self._pss_kib, pids)))

    def _pss_kib(self, pid: int) -> int:
        with suppress(OSError):  # it may exit while we look
            if os.getsid(pid) in self.leaders:
                folder = Path("/proc", str(pid))
                rollup = folder / "smaps_rollup"
                lines = (rollup if rollup.exists() else folder / "smaps").read_text().splitlines()
                return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
        return 0
