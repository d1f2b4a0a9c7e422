"""Studies on real Dask processes and on executors. A warm worker is dear, so tests share them."""

import json
import pickle
import shutil
import signal
import socket
import sys
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client

import pgzoo
from pgzoo.base import extras
from pgzoo.run_folder.events import Metrics
from pgzoo.studies.execution.backend import Backend
from pgzoo.studies.execution.remote import user_code
from pgzoo.studies.execution.remote.messages import Returned, read_files
from pgzoo.studies.execution.tasks import Failed, Killed, Task
from tests.helpers import plan_for, wait_until
from tests.studies.loopback import Cluster, tls_variables

pytestmark = [pytest.mark.usefixtures("no_figures"), pytest.mark.xdist_group("cluster")]

PROJECT = {
    "maze.py": """
import os, pathlib, time
import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv
HOLD, FAIL = (pathlib.Path(CONTROL, name) for name in ("hold", "fail"))

class Maze(CartPoleEnv):
    def __init__(self, gravity):
        super().__init__()
        self.gravity, self.steps = float(pathlib.Path(gravity).read_text()), 0

    def step(self, action):
        from maze_rules.pay import PAY
        self.steps += 1
        if self.steps > 200 and FAIL.exists():
            raise ValueError("as asked")
        while HOLD.exists() and any(pathlib.Path(CONTROL).glob("study/*/*/result.json")):
            pathlib.Path(CONTROL, f"{os.getpid()}.held").touch()
            time.sleep(0.02)
        observation, _, *rest = super().step(action)
        return observation, PAY, *rest
""",
    "maze_rules/__init__.py": "",
    "maze_rules/pay.txt": "2",
    "maze_rules/pay.py": "PAY = float(open(__file__.removesuffix('py') + 'txt').read())",
    "limit.py": "import gymnasium\ndef short(env): return gymnasium.wrappers.TimeLimit(env, 50)",
    "halving.py": "def halved(rollout, value, next_value): return rollout.reward / 2, value",
    "plugin.py": """
import pgzoo
@pgzoo.hookimpl
def pgzoo_advantages():
    return [pgzoo.PartSpec("halved", "Half", "halving:halved")]
""",
}


class Project:
    """A user's files. Once a run has finished, the file `hold` keeps all others waiting."""

    def __init__(self, folder):
        self.folder, self.code, self.study = folder, folder / "code", folder / "study"
        for name, text in PROJECT.items():
            (self.code / name).parent.mkdir(exist_ok=True)
            (self.code / name).write_text(text.replace("CONTROL", repr(str(folder))))
        self.config = folder / "study.toml"
        self.config.write_text(
            'algo = "a2c"\nenv = "code/maze.py:Maze"\nenv_args = ["gravity=gravity.txt"]\n'
            'wrappers = ["code/limit.py:short"]\nplugins = ["code/plugin.py"]\n'
            'advantage = "halved"\nenvs = 1\nhidden = 8\nsteps = 300\neval_episodes = 2\n'
        )

    def compare(self, **settings):
        return pgzoo.compare(config=self.config, **{"out": self.study, "seeds": 6, **settings})

    def hold(self):
        (self.folder / "hold").touch()

    def held(self):
        wait_until(lambda: any(self.folder.glob("*.held")))
        return [psutil.Process(int(path.stem)) for path in self.folder.glob("*.held")]

    def release(self):
        for path in [self.folder / "hold", self.folder / "fail", *self.folder.glob("*.held")]:
            path.unlink(missing_ok=True)


def essence(study):
    """All of a study that does not depend on the clock."""
    files = {name: data for name, data in read_files(Path(study)).items() if "report/" not in name}
    for name, data in files.items():
        if name.endswith("result.json"):
            files[name] = json.loads(data) | {"train_seconds": None}
        elif name == "study.json":
            files[name] = json.loads(data) | {"commands": None}
        elif name.endswith(("timing.jsonl", ".npz")):
            files[name] = None
    return files


def weights(study):
    results = Path(study).glob("*/*/result.json")
    return {r.parent.name: json.loads(r.read_text())["weights_sha256"] for r in results}


def has_ended(process):
    try:
        return process.status() == "zombie"
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    yield project
    if str(project.code) in sys.path:
        sys.path.remove(str(project.code))


@pytest.fixture
def project(shared_project):
    Path("gravity.txt").write_text("5")
    yield shared_project
    shared_project.release()
    shutil.rmtree(shared_project.study, ignore_errors=True)


@pytest.fixture
def local(project):
    """The project's study, as this machine trains it."""
    if not (folder := project.folder / "local").exists():
        project.compare(out=folder, cores=1)
    return folder


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    """With TLS, and with two workers that are daemons of their nannies, as by default."""
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), tls=True)) as cluster:
        cluster.add_worker("--nworkers", "2")
        cluster.wait_for_workers(2)
        yield cluster


def settings_from(variables):
    return dask.config.set(
        dask.config.merge(dask.config.config, dask.config.collect_env(variables))
    )


@pytest.fixture
def address(shared_cluster):
    with settings_from(shared_cluster.variables):
        yield shared_cluster.address


def test_files_travel_and_runs_come_back_as_local_ones(address, project, local, monkeypatch):
    hidden = project.folder / "hidden"
    open_backend = Backend.open

    def open_and_hide(*arguments):
        workers = open_backend(*arguments)
        project.code.rename(hidden)
        Path("gravity.txt").unlink()
        return workers

    monkeypatch.setattr(Backend, "open", open_and_hide)
    try:
        (row,) = project.compare(cluster=address).rows
    finally:
        hidden.rename(project.code)
    assert len(set(weights(local).values())) == 6
    assert row.scores == pgzoo.report(local).rows[0].scores
    assert essence(project.study) == essence(local)


def test_a_local_run_carries_on_from_its_checkpoint_on_a_cluster(address, project):
    settings = {"seeds": 1, "checkpoint_every": 0.001}
    (project.folder / "fail").touch()
    assert project.compare(**settings).rows[0].failed == 1
    project.release()
    (timing,) = project.study.glob("*/*/timing.jsonl")
    begun = timing.read_text().splitlines()[0]
    with Client(address, set_as_default=False) as client:
        (row,) = project.compare(**settings, executor=client.get_executor()).rows
        assert client.status == "running"
    assert (row.failed, len(row.scores)) == (0, 1) and timing.read_text().startswith(begun)


def test_runs_start_processes_in_daemonic_workers(address, project):
    (row,) = project.compare(algo="a3c", workers=2, seeds=1, cluster=address).rows
    assert (row.failed, len(row.scores)) == (0, 1)


def test_tuning_on_a_cluster_is_as_it_is_here(address, project):
    settings = {"config": project.config, "trials": 6, "seeds": 1, "cores": 1, "search": "lr"}
    here = pgzoo.tune(out="here", **settings)
    with Client(address, set_as_default=False) as client:
        there = pgzoo.tune(out="there", cluster=client, **settings)

    def outcomes(tuned):
        return [(t["state"], t["eval_return"], t["settings"]) for t in tuned.trials]

    assert outcomes(there) == outcomes(here)
    assert {trial["state"] for trial in there.trials} == {"finished", "pruned"}


def test_a_run_on_a_cluster_is_heard_and_can_be_stopped(address, project):
    plan = plan_for(None, config=project.config, steps=10**12, log_every=100, compile="off")
    task = Task.of(plan, Path("run"))
    with closing(Backend(address, None, None).open(None, [task])) as workers:
        workers.submit(Task(**vars(task) | {"sends_metrics": True}))
        for task, news in workers.news():
            if isinstance(news, Metrics):
                workers.stop(task)
    assert news.stopped_early and (news.run_dir / "result.json").samefile("run/result.json")


def test_ctrl_c_keeps_finished_runs_and_cancels_the_rest(
    shared_cluster, project, local, pgzoo_process, monkeypatch
):
    for name, value in shared_cluster.variables.items():
        monkeypatch.setenv(name, value)
    project.hold()
    flags = ["--config", project.config, "--out", project.study, "--seeds", 6]
    process = pgzoo_process("compare", *flags, "--cluster", shared_cluster.address)
    held, finished = project.held(), weights(project.study)
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in errors
    wait_until(lambda: all(map(has_ended, held)))
    assert finished and finished.items() <= weights(project.study).items()
    assert len(weights(project.study)) < 6
    project.release()
    project.compare(cores=1)
    assert essence(project.study) == essence(local)


def test_killing_a_worker_loses_no_seed_and_counts_none_twice(address, project, local):
    def kill_a_worker():
        try:
            run = project.held()[0]
            run.parent().kill()
            wait_until(lambda: has_ended(run))
        finally:
            project.release()

    project.hold()
    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_a_worker)
        findings = project.compare(cluster=address)
        killing.result()
    assert [run["seed"] for run in findings.rows[0].runs] == list(range(6))
    assert essence(project.study) == essence(local) and not findings.failures


def test_threads_give_the_same_weights(project, local):
    with ThreadPoolExecutor(2) as executor:
        project.compare(executor=executor)
    assert essence(project.study) == essence(local)


@pytest.mark.parametrize("stranger", ["no certificate", "another certificate"])
def test_tls_keeps_strangers_out(shared_cluster, pgzoo_cli, tmp_path, stranger):
    address, variables = shared_cluster.address.replace("tls:", "tcp:"), {}
    if stranger == "another certificate":  # it trusts the scheduler, which does not trust it
        trusted = {k: v for k, v in shared_cluster.variables.items() if "CLIENT" not in k}
        address, variables = shared_cluster.address, tls_variables(tmp_path) | trusted
    with settings_from(variables):
        outcome = pgzoo_cli("compare", "--algo", "a2c", "--cluster", address, "--cluster-wait", 0.5)
    assert outcome.status == 2 and "Could not reach" in outcome.stderr


def test_a_cluster_that_is_empty_then_unfit_then_lost(pgzoo_cli, tmp_path_factory):
    other = tmp_path_factory.mktemp("packages")
    (other / "numpy-0.1.dist-info").mkdir()
    (other / "numpy-0.1.dist-info/METADATA").write_text("Name: numpy\nVersion: 0.1\n")
    with closing(Cluster(tmp_path_factory.mktemp("bare"))) as cluster, ThreadPoolExecutor() as pool:

        def error(out, *flags, once_begun=lambda: None):
            def act():
                wait_until(Path(out, "study.json").exists)
                once_begun()

            acting = pool.submit(act) if out != "never" else None
            command = ["compare", "--algo", "a2c", "--cluster", cluster.address, "--out", out]
            outcome = pgzoo_cli(*command, *flags)
            assert outcome.status == 2 and not weights(out) and not (acting and acting.result())
            return outcome.stderr

        assert "has had no workers" in error("empty", "--cluster-wait", 1)
        workers = []

        def join():
            workers.append(cluster.add_worker("--no-nanny", PYTHONPATH=str(other)))

        assert "numpy is 0.1 there" in error("late", once_begun=join)
        assert "numpy is 0.1 there" in error("never") and not Path("never").exists()
        workers[0].kill()
        wait_until(lambda: "Lost all workers" in (cluster.folder / "log").read_text())
        lost = error("lost", "--cluster-wait", 3, once_begun=cluster.scheduler.kill)
        assert "scheduler was lost" in lost or "no longer answers" in lost


def test_an_unreachable_scheduler_is_refused(pgzoo_cli):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        flags = ["--cluster", f"127.0.0.1:{deaf.getsockname()[1]}", "--cluster-wait", 0.2]
        outcome = pgzoo_cli("tune", "--algo", "a2c", *flags)
    assert outcome.status == 2 and "Could not reach" in outcome.stderr and not any(Path().iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cluster": ""}, "takes a scheduler's address"),
        ({"cluster": 8786}, "takes a scheduler's address"),
        ({"cluster_wait": 5}, "no effect"),
        ({"cluster": "127.0.0.1:1", "cluster_wait": 0}, "--cluster-wait must be"),
        ({"cluster": "127.0.0.1:1", "executor": Executor()}, "not both"),
        ({"executor": "127.0.0.1:1"}, "as cluster="),
    ],
)
def test_a_bad_backend_is_refused(settings, message):
    with pytest.raises(pgzoo.Refused, match=message):
        pgzoo.compare("a2c", **settings)


def test_a_missing_dask_names_its_extra(pgzoo_cli, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    assert "[cluster]" in pgzoo_cli("compare", "--algo", "a2c", "--cluster", "x").stderr


def test_too_much_user_code_is_refused(project, monkeypatch):
    monkeypatch.setattr(user_code, "MOST_MIB", 0)
    with pytest.raises(pgzoo.Refused, match="files to send with each run exceed"):
        project.compare(executor=Executor())


class Answering(Executor):
    """Gives every run the same answer."""

    def __init__(self, end, files):
        self.answer, self.asked = pickle.dumps(Returned([end], files)), 0

    def submit(self, *_):
        self.asked += 1
        future = Future()
        future.set_result(self.answer)
        return future


@pytest.mark.parametrize("name", ["../../../escaped", "{here}/escaped", "link/escaped", "."])
def test_files_cannot_land_outside_their_run(name):
    task = Task.of(plan_for(), Path("study/cell/run"))
    task.folder.mkdir(parents=True)
    (task.folder / "link").symlink_to(Path.cwd())
    executor = Answering(Failed(""), {"run.json": b"", name.format(here=Path.cwd()): b""})
    with closing(Backend(None, None, executor).open(1, [task])) as workers:
        workers.submit(task)
        ((_, end),) = workers.news()
    assert "outside its run" in end.reason and not read_files(Path())


@pytest.mark.parametrize(("end", "attempts"), [(Killed("Gone."), 3), (Failed("Gone."), 1)])
def test_only_a_killed_run_is_tried_again(end, attempts):
    executor = Answering(end, {})
    findings = pgzoo.compare("a2c", seeds=1, executor=executor)
    assert executor.asked == attempts and "Gone." in findings.failures[0]
