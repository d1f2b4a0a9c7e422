"""A real Dask cluster whose every socket is on 127.0.0.1, for tests and the benchmark."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.helpers import wait_until

# Dask serves HTTP even with no dashboard, by default on every interface.
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def tls_variables(folder: Path) -> dict[str, str]:
    """Makes a certificate, and gives Dask's settings for it, as docs/clusters.md does."""
    key, certificate = folder / "key.pem", folder / "cert.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=dask"
    command = ["openssl", *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    settings = {"REQUIRE_ENCRYPTION": True, "TLS__CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"TLS__{role}__CERT": certificate, f"TLS__{role}__KEY": key}
    return {f"DASK_DISTRIBUTED__COMM__{name}": str(value) for name, value in settings.items()}


class Cluster:
    """Its processes work in `folder`, which also holds their log and their scratch files."""

    def __init__(self, folder: Path, tls: bool = False) -> None:
        self.folder = folder
        self.variables = tls_variables(folder) if tls else {}
        self._processes: list[subprocess.Popen] = []
        self._file = folder / "scheduler.json"
        protocol = "tls" if tls else "tcp"
        self.scheduler = self._start("scheduler", ["--port", "0", "--protocol", protocol], {})

    @property
    def address(self) -> str:
        wait_until(lambda: self._file.exists() and self._file.read_text().endswith("}"))
        return json.loads(self._file.read_text())["address"]

    def add_worker(self, *flags: str, **variables: str) -> subprocess.Popen:
        protocol = self.address.partition(":")[0]
        return self._start("worker", ["--nthreads", "1", "--protocol", protocol, *flags], variables)

    def wait_for_workers(self, count: int) -> None:
        """Counting every one that has ever joined."""
        log = self.folder / "log"
        wait_until(lambda: log.read_text().count("Registered to:") >= count)

    def close(self) -> None:
        for process in self._processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _start(self, role: str, flags: list[str], variables: dict[str, str]) -> subprocess.Popen:
        program = [sys.executable, "-m", f"distributed.cli.dask_{role}"]
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                [*program, *_LOOPBACK, "--scheduler-file", self._file, *flags],
                cwd=self.folder,
                env=os.environ | self.variables | {"TMPDIR": str(self.folder)} | variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._processes.append(process)
        return process
