"""Parts of the kind `reward`."""

import json

import pytest
import torch

import pgzoo
from pgzoo import Refused, tags
from pgzoo.authoring.checks.tasks import Recall
from pgzoo.discovery.registration import loading_plugin
from tests.helpers import metric_rows, quick, trainer_for
from tests.tiny_envs import Counter


@pytest.fixture(autouse=True)
def simple_rewards():
    with loading_plugin():
        pgzoo.register("reward", "negated")(lambda batch: -batch.reward)
        pgzoo.register("reward", "raised")(lambda batch: batch.reward + 3)
        pgzoo.register("reward", "late", requires=[tags.FRESH_ROLLOUTS])(
            lambda batch: batch.reward * batch.step
        )

        @pgzoo.register("reward", "counting")
        class Counting(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("samples", torch.zeros(()))

            def forward(self, batch):
                self.samples += batch.reward.numel()
                return batch.reward

        yield


@pytest.mark.parametrize(
    ("stack", "expected"), [("negated+raised", 2), (["raised", "negated"], -4)]
)
def test_rewards_stack_in_order(stack, expected):
    trainer = trainer_for("ppo", Counter, reward=stack, scale_rewards=False)
    piece = next(iter(trainer.learner.split(trainer.collector.segment(4))))
    assert (trainer.learner.prepare(piece).reward == expected).all()


@pytest.mark.parametrize("algo", ["reinforce", "a3c", "ppo", "dqn"])
def test_the_changed_reward_is_learned_and_the_true_one_is_reported(algo):
    result = quick(algo, Recall, reward="negated", steps=6000, lr=0.02, hidden=16, eval_episodes=30)
    returns = [json.loads(row)["recent_return"] for row in metric_rows(result.run_dir)]
    assert result.eval_return == 0 and 0 <= min(returns) <= max(returns) <= 1


@pytest.mark.parametrize("algo", ["a2c", "ppo"])
def test_each_step_is_seen_once_however_many_epochs_there_are(algo):
    trainer = trainer_for(algo, reward="counting", steps=2048, prepared=True)
    while not trainer.done:
        trainer.advance(0)
        trainer.metrics()
    assert trainer.learner.parts["reward"].samples == 2048


def test_a_reward_that_does_not_fit_the_feed_is_refused():
    with pytest.raises(Refused, match="reward 'late' needs fresh rollouts"):
        quick("dqn", reward="late")
    with pytest.raises(Refused, match=r"needs single steps.*Drop --n-step"):
        quick("dqn", reward="rnd", n_step=3)


def test_the_flag_repeats_and_takes_lists_in_a_study(pgzoo_cli):
    flags = [
        "--algo",
        "a2c",
        "--steps",
        "100",
        "--reward",
        "negated",
        "--reward",
        "raised",
        "--json",
    ]
    assert pgzoo_cli("run", *flags).json["parts"]["reward"] == "negated+raised"
    flags = [
        "--reward",
        "none,rnd",
        "--reward",
        "raised",
        "--optimizer",
        "adam,muon",
        "--schedule",
        "linear,cosine",
    ]
    cells = pgzoo_cli("compare", "--algo", "a2c", *flags, "--dry-run", "--json").json["cells"]
    assert len(cells) == 8 and {c["settings"]["reward"] for c in cells} == {"raised", "rnd+raised"}


def test_rnd_pays_most_where_the_agent_has_not_been():
    trainer = trainer_for("a2c", reward="rnd", scale_rewards=False)
    batch, rnd = (
        trainer.learner.prepare(trainer.collector.segment(8)),
        trainer.learner.parts["reward"],
    )
    batch.next_observation = torch.randn(8, 8, 4)
    for _ in range(200):
        rnd(batch)
    batch.next_observation[3, 5] = 2.5
    bonus = rnd(batch) - batch.reward
    assert bonus.argmax() == 3 * 8 + 5 and bonus.mean().abs() < 1e-6
