import subprocess
import sys
from functools import partial
from pathlib import Path

import av
import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

import pgzoo
from pgzoo import Refused
from tests.helpers import quick
from tests.tiny_envs import Counter, Doors, Spaced

SENSORS = Dict(gear=Discrete(3, start=1), probes=Tuple([Box(299, 301, (2,), np.float64)]))


@pytest.mark.parametrize(
    ("algo", "action"),
    [
        ("a2c", MultiDiscrete([2, 5], start=[3, -2])),
        ("spg", Box(0, 2, (2, 2))),
        ("ddpg", Box(-3, 1, (1,), np.float64)),
    ],
)
def test_onnx_takes_raw_observations_in_any_batch_size(algo, action):
    run = quick(algo, partial(Spaced, SENSORS, action), lr=0.03).run_dir
    agent = pgzoo.load(run)
    session = onnxruntime.InferenceSession(pgzoo.export(run, "onnx").path)
    for size in (1, 33):
        observations = [SENSORS.sample() for _ in range(size)]
        feed = {
            "gear": np.array([each["gear"] for each in observations]),
            "probes.0": np.array([each["probes"][0] for each in observations]),
        }
        (actions,) = session.run(["action"], feed)
        assert actions.dtype == action.dtype
        np.testing.assert_allclose(
            actions, [agent.act(each) for each in observations], rtol=0, atol=1e-5
        )


def test_pt2_runs_without_pgzoo(pgzoo_cli):
    run = quick("ddpg").run_dir
    path = pgzoo_cli("export", run, "--format", "pt2", "--json").json["path"]
    code = (
        "import sys, torch; sys.modules['pgzoo'] = sys.modules['pgzoo_plugins'] = None;"
        "print(torch.export.load(sys.argv[1]).module()(torch.tensor([[0.6, 0.8, 3.0]])).item())"
    )
    action = float(subprocess.check_output([sys.executable, "-c", code, path]))
    assert action == pytest.approx(pgzoo.load(run).act([0.6, 0.8, 3.0]).item(), abs=1e-5)


def test_eval_repeats_the_runs_own_score_and_gives_an_interval(pgzoo_cli):
    result = quick("spg", eval_episodes=5)
    greedy = pgzoo_cli("eval", result.run_dir, "--episodes", 5, "--json").json
    assert greedy["returns"] == result.eval_returns
    reach = 2.776 * np.std(greedy["returns"], ddof=1) / 5**0.5
    assert greedy["ci_high"] - greedy["eval_return"] == pytest.approx(reach, rel=1e-3)
    assert pgzoo.evaluate(result.run_dir, 5, sample=True).returns != result.eval_returns


@pytest.mark.parametrize("name", ["clip.gif", "clip.mp4"])
def test_a_video_has_a_frame_for_each_step(name):
    evaluation = pgzoo.evaluate(quick().run_dir, video=name)
    with av.open(name) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert len(frames) == evaluation.eval_return
    assert frames[0].shape == (400, 600, 3) and frames[0].std() > 0


def test_render_opens_the_environments_own_window():
    assert pgzoo.evaluate(quick().run_dir, render=True).eval_return > 0


def test_an_environment_that_cannot_render_is_refused():
    with pytest.raises(Refused, match="cannot render"):
        pgzoo.evaluate(quick(env=Counter).run_dir, env=Counter, video="clip.gif")
    assert [path.name for path in Path().iterdir()] == ["runs"]


@pytest.mark.parametrize("file_format", ["onnx", "pt2"])
def test_a_wide_tanh_network_exports(file_format):
    run = quick("spg", hidden=(256, 256), activation="tanh", envs=1).run_dir
    assert pgzoo.export(run, file_format).max_error < 1e-5


def test_onnx_takes_a_mask_and_a_memory():
    run = quick("a2c", Doors, network="lstm", lstm_size=4, lr=0.03).run_dir
    agent, session = pgzoo.load(run), onnxruntime.InferenceSession(pgzoo.export(run, "onnx").path)
    memory = np.zeros((1, 8), np.float32)
    for index, mask in enumerate(np.int8([[1, 1, 0, 0], [0, 0, 1, 0], [1, 0, 1, 1]])):
        feed = {"observation": np.float32([[index]]), "action_mask": mask[None], "memory": memory}
        action, memory = session.run(["action", "next_memory"], feed)
        assert action[0] == agent.act([index], action_mask=mask) and mask[action[0] - 1]
    assert memory.any()


@pytest.mark.parametrize("file_format", ["onnx", "pt2"])
def test_images_in_and_mixed_actions_out(file_format):
    observation = Dict(camera=Box(0, 255, (12, 10, 3), np.uint8), sensors=SENSORS)
    action = Dict(gear=Discrete(3, start=1), pedals=Box(0, 2, (2,)))
    exported = pgzoo.export(quick("ppo", partial(Spaced, observation, action)).run_dir, file_format)
    assert exported.outputs == {"action.gear": "int64[batch]", "action.pedals": "float32[batch, 2]"}
    assert exported.max_error < 1e-5
