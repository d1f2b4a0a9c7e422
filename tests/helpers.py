import time
from pathlib import Path

import psutil
import torch

from pgzoo import Job, Notice, Rollout, Trainer, train
from pgzoo.discovery.registry import Registry
from pgzoo.planning.planner import make_plan
from pgzoo.planning.request import Request

ENV_FILE = Path(__file__).with_name("tiny_envs.py")
RECIPES = [recipe.name for recipe in Registry().recipes() if recipe.plugin == "builtin"]
SYNC_RECIPES = [name for name in RECIPES if name not in ("a3c", "impala")]
FROM_REPLAY = ["ddpg", "td3", "sac", "dqn", "tqc", "crossq", "td7"]
CONTINUOUS_ONLY = ["spg", "ddpg", "td3", "sac", "tqc", "crossq", "td7"]
DISCRETE_ONLY = ["dqn", "pqn"]


def plan_for(algo="a2c", env=None, **settings):
    return make_plan(Request({"algo": algo, "env": env, "preset": "none", **settings}))


def trainer_for(algo="a2c", env=None, prepared=False, **settings):
    job = Job(plan_for(algo, env, **settings))
    if prepared:
        job.prepare(lambda event: None)
    return Trainer(job)


def quick(algo="a2c", env=None, **settings):
    """A short run with a small network."""
    small = {"steps": 400, "hidden": 8, "eval_episodes": 2, "preset": "none"}
    if algo in FROM_REPLAY:
        small |= {"warmup_steps": 100, "batch_size": 16, "updates_per_step": 0.25, "log_every": 40}
    elif algo in ("ppo", "trpo", "pqn"):
        small |= {"rollout_steps": 16, "batch_size": 24, "epochs": 2}
    return train(algo, env, **small | settings)


def column(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype)[:, None]


def rollout_of(rewards, terminated=(), truncated=()):
    """One environment's steps. The flags are given as the rows at which they are set."""
    rows = range(len(rewards))
    ends = [-1, *terminated, *truncated]
    blank = torch.zeros(len(rewards), 1, 1)
    return Rollout(
        observation=blank,
        action=blank,
        reward=column(rewards),
        next_observation=blank,
        terminated=column([row in terminated for row in rows], torch.bool),
        truncated=column([row in truncated for row in rows], torch.bool),
        step=column([row - 1 - max(end for end in ends if end < row) for row in rows], torch.long),
        policy_output=blank,
    )


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def metric_rows(run):
    return Path(run, "metrics.jsonl").read_text().splitlines()


def notices_in(events):
    return [event.text for event in events if isinstance(event, Notice)]
