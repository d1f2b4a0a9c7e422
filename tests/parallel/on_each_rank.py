"""A script for torchrun. It trains small runs, and each rank saves what it saw of them."""

import os
import pickle
from copy import deepcopy
from pathlib import Path

import pgzoo
from pgzoo.training.lockstep import LockstepTrainer
from tests.helpers import quick

ONE_UPDATE = {"optimizer": "sgd", "lr_schedule": "constant", "max_grad_norm": 0}
RUNS = {
    "segments": {"algo": "a2c", "advantage": "gae", "steps": 128, **ONE_UPDATE},
    "episodes": {"algo": "reinforce-baseline", "steps": 700, **ONE_UPDATE},
    "uneven minibatches": {"algo": "reinforce", "updater": "ppo", "batch_size": 32, "steps": 901},
    "replay": {"algo": "td3", "feed": "prioritised-replay"},
    "own baselines": {"algo": "reinforce", "baseline": "mean", "steps": 1500},
}
seen = {}


class FirstUpdate:
    def __init__(self, trainer, batch):
        self.before = deepcopy(trainer.learner.named_state())
        self.reward_factor = trainer.learner.reward_scaler.factor.clone()
        self.batch = [tensor.clone() for tensor in batch.tensors()]


def spy(trainer, batch, whole):
    first = None if trainer.updates else FirstUpdate(trainer, batch)
    results = pgzoo.Trainer._learn_from(trainer, batch, whole)
    if first:
        seen.update(vars(first), after=deepcopy(trainer.learner.named_state()))
    seen.update(trainer=trainer)
    return results


def stop_halfway(event):
    if isinstance(event, pgzoo.Metrics) and event.row["steps"] > 700:
        raise KeyboardInterrupt


LockstepTrainer._learn_from = spy
found = {}
for name, settings in RUNS.items():
    result = quick(**settings, out=name)
    learner = seen.pop("trainer").learner
    found[name] = seen | {"result": result, "weights": learner.weights_sha256()}
    found[name]["reward totals"] = learner.reward_scaler.totals.tolist()

try:
    quick(**RUNS["own baselines"], out="broken", callbacks=stop_halfway, checkpoint_every=0)
except KeyboardInterrupt:
    found["resumed"] = pgzoo.resume("broken")
for name, settings in {"async": {"algo": "a3c"}, "trpo": {"algo": "trpo"}}.items():
    try:
        quick(**settings)
    except pgzoo.Refused as error:
        found[name] = str(error)
Path(f"rank-{os.environ['RANK']}.pickle").write_bytes(pickle.dumps(found))
