import gc
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass

import pytest
import torch
from click.testing import CliRunner

from pgzoo.cli import cli


@pytest.fixture(scope="session", autouse=True)
def quiet_machine():
    gc.freeze()  # or a tenth of the tests' time goes to visiting the libraries' objects
    gc.set_threshold(50_000)
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"
    os.environ.pop("PGZOO_TRACEBACK", None)


@pytest.fixture(scope="session", autouse=True)
def signals_are_heard():
    """`&` and `nohup` pass these on as ignored. A handler is not passed on to child processes."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def pgzoo_cli():
    """Runs the command in this process, which saves importing torch again."""

    def run(*arguments):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        return Outcome(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def pgzoo_process():
    """Starts the command as a real process, and kills what is left of it afterwards."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "pgzoo", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, text=True, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
