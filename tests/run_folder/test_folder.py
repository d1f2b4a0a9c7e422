import json
import resource
import shlex
import shutil
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

import pgzoo
from pgzoo import Refused
from pgzoo.run_folder import checkpoint
from tests.helpers import ENV_FILE, metric_rows, quick
from tests.tiny_envs import Spaced

LATEST = Path("run/checkpoints/latest.npz")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_checkpoint_round_trips_and_notices_any_flipped_bit():
    state = {"a": torch.arange(3), "b": [np.float32(2), np.eye(2), None], "big": 2**100}
    path = Path("state.npz")
    with path.open("w+b") as file:
        checkpoint.write(file, state)
    loaded, whole = checkpoint.read(path), path.read_bytes()
    assert torch.equal(loaded["a"], state["a"]) and np.array_equal(loaded["b"][1], np.eye(2))
    assert (loaded["b"][0], loaded["b"][2], loaded["big"]) == (2, None, 2**100)
    for index in range(len(whole)):
        for damaged in (
            whole[:index],
            whole[:index] + bytes([whole[index] ^ 1]) + whole[index + 1 :],
        ):
            path.write_bytes(damaged)
            with pytest.raises(checkpoint.Damaged):
                checkpoint.read(path)


def test_a_checkpoint_holds_no_pickle():
    quick("ddpg", out="run")
    assert all(name.endswith((".npy", ".json")) for name in zipfile.ZipFile(LATEST).namelist())
    assert dict(np.load(LATEST, allow_pickle=False))


def test_a_damaged_checkpoint_points_to_the_older_one(pgzoo_cli):
    whole = quick(out="run", checkpoint_every=0)
    LATEST.write_bytes(LATEST.read_bytes()[:-100])
    before = contents("run")
    for command in ("resume", "eval", "export"):
        outcome = pgzoo_cli(command, "run")
        assert outcome.status == 2
        assert "damaged" in outcome.stderr and "--checkpoint previous" in outcome.stderr
    assert contents("run") == before
    resumed = pgzoo_cli("resume", "run", "--checkpoint", "previous", "--json").json
    assert resumed["weights_sha256"] == whole.weights_sha256


def test_a_kill_between_the_renames_of_a_save():
    whole = quick(out="run", checkpoint_every=0)
    LATEST.unlink()
    assert pgzoo.resume("run").weights_sha256 == whole.weights_sha256


def test_a_full_disk_leaves_what_was_stored():
    quick(out="run", hidden=64)
    before, rows = LATEST.read_bytes(), metric_rows("run")
    done = subprocess.run(
        [sys.executable, "-m", "pgzoo", "resume", "run", "--steps", "800"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "Could not write" in done.stderr and "Traceback" not in done.stderr
    assert (LATEST.read_bytes(), metric_rows("run")[: len(rows)]) == (before, rows)
    assert pgzoo.resume("run").steps == 800


def test_the_saved_config_runs_the_same_run_again(pgzoo_cli):
    first = quick("spg", "Pendulum-v1", env_args={"g": 9.0}, envs=2, steps=900, out="run")
    again = pgzoo_cli("run", "--config", "run/config.toml", "--json").json
    assert again["weights_sha256"] == first.weights_sha256


def test_opening_a_run_imports_nothing_that_the_folder_names(pgzoo_cli):
    Path("my env.py").write_text(f"{ENV_FILE.read_text()}\nPath('imported').touch()")
    quick(env="my env.py:Counter", out="run")
    Path("imported").unlink()
    Path("my env.py").write_text(Path("my env.py").read_text() + "\n")
    assert pgzoo.load("run").act([0.0]) in (0, 1)
    for command in ("resume", "eval"):
        outcome = pgzoo_cli(command, "run")
        assert outcome.status == 2
    assert not Path("imported").exists()
    _, *offered = shlex.split(outcome.stderr.splitlines()[-1])
    assert pgzoo_cli(*offered, "--json").json["eval_return"] == 3


@pytest.mark.parametrize(
    "line",
    ['plugin = "trap.py"', 'WRAPPER = "trap.py:f"', 'env = "trap.py:f"', 'config = "trap.toml"'],
)
def test_an_edited_config_imports_nothing_either(line):
    config = quick(out="run").run_dir / "config.toml"
    Path("trap.py").write_text("open('imported', 'w')")
    Path("trap.toml").write_text('plugin = "trap.py"')
    kept = [each for each in config.read_text().splitlines() if not each.startswith(line[:5])]
    config.write_text("\n".join([line, *kept]))
    with pytest.raises(Refused):
        pgzoo.resume("run")
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"format": 99}, "has format 99.*Upgrade pgzoo"),
        ({"spaces": None}, "run.json' is damaged"),
    ],
)
def test_a_manifest_that_does_not_fit(edit, message):
    manifest = quick(out="run").run_dir / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | edit))
    with pytest.raises(Refused, match=message):
        pgzoo.load("run")


@pytest.mark.parametrize(("path", "why"), [(".", "no run.json"), ("nowhere", "no such folder")])
def test_a_folder_that_is_not_a_run(path, why, tmp_path):
    with pytest.raises(Refused, match=why):
        pgzoo.resume(path)
    assert not any(tmp_path.iterdir())


def test_an_environment_with_other_spaces_is_refused():
    quick(env=Spaced, out="run")
    with pytest.raises(Refused, match=r"observation space is Box\(-2.0.* trained on Box\(-1.0"):
        pgzoo.resume("run", env=partial(Spaced, Box(-2, 2, (2,))))


@pytest.mark.parametrize(
    "stored",
    sorted(Path(__file__).parent.glob("format_*/*")),
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_a_stored_run_opens_whole(stored, capsys):
    """These folders are what a release wrote. Never write them again."""
    shutil.copytree(stored, "run")
    result = json.loads(Path("run/result.json").read_text())
    assert pgzoo.evaluate("run", 2).returns == pytest.approx(result["eval_returns"], rel=1e-3)
    assert pgzoo.resume("run").weights_sha256 == result["weights_sha256"]
    rows = metric_rows("run")
    assert pgzoo.resume("run", 2 * result["steps"]).updates > result["updates"]
    assert metric_rows("run")[: len(rows)] == rows
