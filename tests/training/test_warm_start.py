import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

import pgzoo
from pgzoo import Refused
from pgzoo.learning import imitation
from tests.batched_envs import Puck
from tests.helpers import quick
from tests.tiny_envs import Boiler, Doors


@pytest.fixture(autouse=True)
def short_cloning(monkeypatch):
    monkeypatch.setattr(imitation, "_FEWEST_UPDATES", 200)


def weights(module):
    return torch.cat([each.flatten() for each in module.parameters()])


@pytest.mark.parametrize(("first", "second"), [("a2c", "trpo"), ("ppo", "a3c"), ("ddpg", "td3")])
def test_init_takes_the_policy_the_critic_and_the_scaling_and_then_needs_no_folder(first, second):
    old = quick(first, Boiler, steps=900, hidden=(7, 5), out="old")
    before, seen = pgzoo.load(old), np.array([[300.0, 305], [310, 296]])
    begun = []

    def look(event):
        if isinstance(event, pgzoo.Started):
            shutil.rmtree("old")
            begun.append(event.agent.act(seen))
            raise pgzoo.StopTraining

    new = pgzoo.train(second, Boiler, init=old, steps=600, hold_policy=600, callbacks=look)
    assert np.array_equal(begun[0], before.act(seen))
    assert np.array_equal(pgzoo.load(new).value(seen), before.value(seen))
    origin = json.loads(Path(new, "run.json").read_text())["started_from"]
    assert (origin["init"], origin["algo"]) == ("old", first)
    pgzoo.resume(new, 600, env=Boiler)
    assert torch.equal(weights(pgzoo.load(new)), weights(before))


def test_the_policy_moves_after_its_hold_and_a_resume_is_exact():
    old = quick("ppo", Puck)

    def stop(event):
        if isinstance(event, pgzoo.Metrics) and event.row["steps"] > 100:
            raise pgzoo.StopTraining

    whole, cut = (
        quick("ppo", Puck, init=old, hold_policy=200, steps=900, callbacks=c) for c in ((), stop)
    )
    assert pgzoo.resume(cut, 900, env=Puck).weights_sha256 == whole.weights_sha256
    assert not torch.equal(weights(pgzoo.load(whole)), weights(pgzoo.load(old)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "Pendulum-v1"}, "does not fit 'Pendulum-v1': its observations"),
        ({"hidden": 9}, r"is \[8, 2\] there, and \[9, 2\] here"),
        ({"algo": "sac"}, "give it as --demos"),
        ({"init": "nowhere"}, "is not one"),
    ],
)
def test_a_run_that_does_not_fit_is_refused(settings, message):
    old = quick("a2c", Puck, out="old")
    with pytest.raises(Refused, match=message):
        quick(**{"env": Puck, "init": old} | settings, out="new")
    assert not Path("new").exists()


def thermostat(observation):
    temperature, target = observation
    return [np.clip(100 * (target - 290) + 500 * (target - temperature), 0, 5000)]


@pytest.mark.parametrize("algo", ["ppo", "sac", "ddpg", "spg"])
def test_a_heuristic_is_cloned_in_the_environments_units(algo):
    result = quick(algo, Boiler, demos=thermostat, demo_steps=900, hidden=32, steps=64)
    assert result.metrics[0]["steps"] == 0 and result.metrics[0]["eval_return"] > -2000
    assert pgzoo.load(result).act([305.0, 305]) == pytest.approx([1500], abs=300)


@pytest.mark.parametrize(("algo", "network"), [("dqn", "mlp"), ("a2c", "lstm")])
def test_choices_under_a_mask_are_cloned_from_a_function_and_then_from_a_run(algo, network):
    def last_door(observation):
        return np.flatnonzero(observation["action_mask"])[-1] + 1

    settings = {"env_args": {"source": "observation"}, "demo_steps": 300, "steps": 16, "hidden": 16}
    teacher = quick(algo, Doors, demos=last_door, network=network, **settings)
    assert teacher.eval_return == quick("ppo", Doors, demos=teacher, **settings).eval_return == 4


def test_demonstrations_fill_the_replay_and_are_kept_in_the_run():
    result = quick("td3", Boiler, demos=thermostat, demo_steps=300, steps=20, n_step=3)
    assert result.updates == 300 + 5
    tree = json.loads(np.load(result.run_dir / "checkpoints/latest.npz")["tree.json"])
    assert tree["trainers"][0]["feed"]["stored"] == 320
    assert pgzoo.resume(result, 40, env=Boiler).updates == 300 + 10


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        (lambda _: [5001], r"action \[5001.0\], outside Box"),
        (lambda _: [np.nan], "outside Box"),
        (lambda _: [1, 2], "no action of Box"),
        (lambda seen: seen["typo"], "teacher in --demos failed: IndexError"),
        ("nothing-v0", "no function, run or local Minari dataset"),
    ],
)
def test_a_bad_demonstration_is_refused(teacher, message):
    with pytest.raises(Refused, match=message):
        quick("ppo", Boiler, demos=teacher)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_dataset_is_read_by_its_id_or_its_folder(monkeypatch):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("sets").absolute()))
    env, episodes = gym.make("CartPole-v1", max_episode_steps=100), []
    for seed in range(9):
        seen, steps = [env.reset(seed=seed)[0]], []
        while not steps or not any(steps[-1][2:]):
            action = int(seen[-1] @ [0.1, 0.2, 3, 1] > 0)
            observation, *results, _ = env.step(action)
            seen, steps = [*seen, observation], [*steps, (action, *results)]
        actions, rewards, ends, cuts = map(list, zip(*steps, strict=True))
        episodes.append(
            EpisodeBuffer(seed, None, None, np.array(seen), actions, rewards, ends, cuts)
        )
    minari.create_dataset_from_buffers("balance-v0", episodes, env)
    for source in ("balance-v0", "sets/balance-v0"):
        assert quick("ppo", demos=source, steps=16, hidden=32).eval_return > 100
    with pytest.raises(Refused, match=r"does not fit 'Acrobot-v1'.*shape"):
        quick("ppo", "Acrobot-v1", demos="balance-v0")
