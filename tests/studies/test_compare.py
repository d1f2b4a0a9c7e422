import json
import os
import signal
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest

import pgzoo
from pgzoo.authoring.checks.tasks import Recall
from pgzoo.run_folder.events import Progress, Result
from pgzoo.studies.execution.local import LocalWorkers
from pgzoo.studies.execution.tasks import Task
from tests.helpers import ENV_FILE, is_running, plan_for, quick, wait_until
from tests.tiny_envs import Faulty

pytestmark = pytest.mark.usefixtures("no_figures")
SMALL = {"steps": 400, "hidden": 8, "eval_episodes": 2, "preset": "none"}


def study(algo="a2c", env=None, **settings):
    return pgzoo.compare(algo, env, **{"out": "study", "cores": 2, **SMALL, **settings})


def results():
    return {path: path.stat().st_mtime_ns for path in Path("study").glob("*/*/result.json")}


def weights(run):
    return json.loads(Path(run, "result.json").read_text())["weights_sha256"]


@pytest.mark.parametrize(
    ("algos", "env"), [(["reinforce", "a2c"], "CartPole-v1"), (["ddpg"], "Pendulum-v1")]
)
def test_a_seed_has_the_weights_of_the_same_single_run(algos, env):
    extra = {"warmup_steps": 350} if algos == ["ddpg"] else {}
    rows = study(algos, env, seeds=2, cores=1, **extra).rows
    for row in rows:
        last = row.runs[1]  # by now its worker has trained other runs
        alone = pgzoo.train(row.label, env, seed=1, **SMALL, **extra)
        assert alone.updates > 0
        assert (weights(last["run_dir"]), last["score"]) == (
            alone.weights_sha256,
            alone.eval_return,
        )
    assert sorted(row.label for row in rows) == sorted(algos)


def test_a_study_continues_and_keeps_changed_settings_apart():
    study(seeds=2)
    before = results()
    (row,) = study(seeds=3).rows
    assert row.seeds == 3 and len(results()) == 3 and before.items() < results().items()
    changed = study(seeds=1, gamma=0.5)
    assert [row.seeds for row in changed.rows] == [1] and "kept apart" in changed.notes[-1]
    pgzoo.resume(row.runs[0]["run_dir"], steps=800)
    assert {row.label: row.seeds for row in pgzoo.report("study").rows} == {
        "a2c steps=400 gamma=0.99": 2,
        "a2c steps=400 gamma=0.5": 1,
        "a2c steps=800 gamma=0.99": 1,
    }


def test_a_report_marks_cells_between_which_a_plugin_was_edited():
    source = (
        "import pgzoo\n@pgzoo.register('advantage', 'mine')\n"
        "def mine(rollout, value, next_value):\n    return rollout.reward * {}, rollout.reward\n"
    )
    for factor, more in ((1, {"vary": "gamma=0.5"}), (10, {})):
        Path("mine.py").write_text(source.format(factor))
        study(advantage="mine", plugins=["mine.py"], seeds=1, **more)
    marks = [row.label.partition(" code=")[2] for row in pgzoo.report("study").rows]
    assert len(set(marks)) == 2 and all(marks)


def test_parts_and_environments_come_from_a_script_and_runs_may_have_workers():
    def halved(rollout, value, next_value):
        return (rollout.reward - value) / 2, rollout.reward

    class Plugin:
        @pgzoo.hookimpl
        def pgzoo_advantages(self):
            return [pgzoo.PartSpec("halved", "Half of the reward's surprise", halved)]

    findings = study("a2c,a3c", lambda: Recall(), advantage="halved", plugins=[Plugin()], seeds=1)
    assert {(row.label, len(row.scores)) for row in findings.rows} == {("a2c", 1), ("a3c", 1)}


@pytest.mark.parametrize(
    ("fault", "reason"), [("die", "SIGKILL"), ("raise", "pump [/bold] is dry")]
)
def test_a_failure_costs_one_run_is_counted_and_is_remembered(fault, reason):
    class Once(Faulty):
        def step(self, action):
            if self.left == 1:
                self.fault = None if Path("failed").exists() else self.fault
                Path("failed").touch()
            return super().step(action)

    findings = study(env=lambda: Once(fault), seeds=3, cores=1)
    (row,) = findings.rows
    assert (row.seeds, row.failed, row.scores, row.worst) == (3, 1, [5, 5], 5)
    assert reason in findings.failures[0] and "seed 0" in findings.failures[0]
    again = study(env=lambda: Once(fault), seeds=3)
    assert (again.rows[0].failed, again.rows[0].scores) == (0, [5, 5, 5])
    assert "finished at a later attempt" in again.failures[0]


def test_a_study_in_which_every_run_fails_says_so(pgzoo_cli):
    flags = ["--algo", "a2c", "--env", f"{ENV_FILE}:Faulty", "--env-arg", "fault=nan-reward"]
    outcome = pgzoo_cli("compare", *flags, "--seeds", 2, "--json")
    (row,) = json.loads(outcome.stdout)["rows"]
    assert outcome.status == 1 and "NaN or infinite reward" in outcome.stderr
    assert [row[key] for key in ("seeds", "failed", "scores", "iqm", "ci_low")] == [
        2,
        2,
        [],
        None,
        None,
    ]


def test_runs_never_take_more_cores_than_there_are():
    assert Task.of(plan_for("a3c", workers=3), Path()).cores == 3
    assert Task.of(plan_for("a2c", threads=2), Path()).cores == 2
    task = Task.of(plan_for("a2c", steps=200, hidden=8, eval_episodes=0), Path())
    workers = LocalWorkers(2)
    for index, cores in enumerate([1, 2, 1, 5, 1]):
        workers.submit(replace(task, cores=cores, folder=Path(str(index)).absolute()))
    running, finished = set(), 0
    for task, news in workers.news():
        if isinstance(news, Progress):
            running.add(task)
            assert len(running) == 1 or sum(task.cores for task in running) <= 2
        elif isinstance(news, Result):
            running.remove(task)
            finished += 1
    workers.close()
    assert finished == 5


def test_the_last_runs_go_longest_first(monkeypatch):
    done, sent = quick(), []
    short, long = (Task.of(plan_for("a2c", steps=n, hidden=8), Path()) for n in (1, 3000))

    def answer(indices, carry_on):
        return [(0, replace(done, train_seconds=1 if sent[-1] is short else 9))]

    pool = Mock(send=lambda index, task: sent.append(task), messages=answer)
    monkeypatch.setattr("pgzoo.studies.execution.local.WorkerPool", lambda *_, **__: pool)
    workers = LocalWorkers(1)
    for task in [short, long] * 3:
        workers.submit(task)
    assert [task for task, _ in workers.news()] == [short, long, long, long, short, short]


def test_a_run_can_be_asked_to_stop():
    with closing(LocalWorkers(1)) as workers:
        workers.submit(Task.of(plan_for("a2c", steps=10**12, compile="off"), Path("run")))
        for task, news in workers.news():
            workers.stop(task)
            last = news
    assert last.stopped_early


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_an_interrupted_study_keeps_its_work_and_carries_on(pgzoo_process, pgzoo_cli, send, number):
    Path("gated.py").write_text(
        "import pathlib, time\nfrom pgzoo.authoring.checks.tasks import Recall\n"
        "class Gated(Recall):\n    steps = 0\n    def step(self, action):\n"
        "        Gated.steps += 1\n"
        "        if Gated.steps > 600 and not pathlib.Path('open').exists():\n"
        "            pathlib.Path('waiting').touch(); time.sleep(0.02)\n"
        "        return super().step(action)\n"
    )
    flags = ["--algo", "a2c", "--env", "gated.py:Gated", "--steps", 400, "--envs", 1]
    command = ["compare", *flags, "--seeds", 3, "--cores", 1, "--out", "study"]
    process = pgzoo_process(*command)
    wait_until(Path("waiting").exists)
    assert "Another process is writing the study" in pgzoo_cli(*command).stderr
    children = psutil.Process(process.pid).children(recursive=True)
    send(process.pid, number)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert "same command carries on" in errors and "Traceback" not in errors
    wait_until(lambda: not any(is_running(child.pid) for child in children))
    (first,), (half,) = results().items(), Path("study").glob("*/seed-1")
    assert (half / "checkpoints" / "latest.npz").exists() and not list(half.parent.glob("*.txt"))
    assert pgzoo.report("study").rows[0].unfinished == 2

    Path("open").touch()
    assert pgzoo_cli(*command, "--json").json["rows"][0]["seeds"] == 3
    assert first in results().items()
    alone = pgzoo_cli("run", *flags, "--seed", 1, "--json").json
    assert weights(half) == alone["weights_sha256"]
