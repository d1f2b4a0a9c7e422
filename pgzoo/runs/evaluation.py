"""Scores an agent on fresh episodes, leaving training's state and random streams untouched."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from statistics import fmean, stdev

from pgzoo.envs.choice import make_batch
from pgzoo.learning.agent import Agent, greedy, sampled
from pgzoo.planning.plan import Plan
from pgzoo.runs.player import Player
from pgzoo.seeds import Stream, derive_seed, own_streams


@dataclass(frozen=True)
class Evaluation:
    returns: list[float]
    """Undiscounted, in the environment's own units."""
    note: str = ""
    """Says so if episodes were cut at `--episode-cap`."""

    @property
    def eval_return(self) -> float:
        return fmean(self.returns)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval for the mean return, if there are two episodes or more."""
        from scipy.special import stdtrit

        count = len(self.returns)
        if count < 2:
            return None
        reach = float(stdtrit(count - 1, 0.975)) * stdev(self.returns) / count**0.5
        return self.eval_return - reach, self.eval_return + reach


def score(
    plan: Plan,
    agent: Agent,
    episodes: int,
    sample: bool = False,
    after_step: Callable[[], None] = lambda: None,
) -> Evaluation:
    seed = plan.options["seed"]
    count = min(episodes, plan.options["envs"])
    seeds = [derive_seed(seed, Stream.EVALUATION, index) for index in range(count)]
    cap, explorer = plan.options["episode_cap"], sampled if sample else greedy
    with (
        own_streams(derive_seed(seed, Stream.EVALUATION)),
        closing(make_batch(plan, seeds, cap)) as envs,
        _in_eval_mode(agent),
    ):
        player = Player(envs, plan.env.name, agent.acting(explorer, agent.blank_memory(count)))
        for _ in player.play(episodes):
            after_step()
    returns = [episode.total_reward for episode in player.finished]
    capped = sum(episode.length == cap for episode in player.finished)
    note = f"{capped} of {episodes} scored episodes were cut at {cap:,} steps (--episode-cap)."
    return Evaluation(returns, note if capped else "")


@contextmanager
def _in_eval_mode(agent: Agent) -> Iterator[None]:
    """So that dropout is off, and batch normalisation learns nothing."""
    modes = [(module, module.training) for module in agent.modules()]
    agent.eval()
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training
