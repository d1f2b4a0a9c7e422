"""Scores an agent on fresh episodes, leaving training's state and random streams untouched."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from statistics import fmean, stdev

from pgzoo import tags
from pgzoo.base.info import means_of
from pgzoo.base.seeds import DerivedSeeds, Stream, derive_seed, own_streams
from pgzoo.compiler.assumptions import Watch, may_change_at_any_step
from pgzoo.compiler.native.machine import machine_if
from pgzoo.compiler.program import NotCompilable
from pgzoo.compiler.python_state import left_as_found, state_of
from pgzoo.envs.forms import Form
from pgzoo.envs.tensor_batch import TensorBatch
from pgzoo.learning.agent import Agent, greedy, sampled
from pgzoo.parts.modes import evaluating
from pgzoo.planning.plan import Plan
from pgzoo.training.actor import Actor
from pgzoo.training.compilation import Record, record_acting, record_stepping
from pgzoo.training.env_batches import make_batch
from pgzoo.training.episode_log import Episode
from pgzoo.training.live_steps import recorded_acting, recorded_stepping
from pgzoo.training.player import Player

# Steps that cut episodes may take in all, for each episode that was asked for.
_PATIENCE = 10_000
_SIDE_BY_SIDE = 4096  # copies of a tensor environment
_EAGER_ROWS = 400  # recording takes about as long as it saves on this many
_LONG_RUN = 30_000  # steps, beside which it takes no time
_FEWEST_TRAINING_EPISODES = 20


@dataclass(frozen=True)
class Evaluation:
    returns: list[float]
    """Undiscounted, in the environment's own units."""
    note: str = ""
    """Says so if episodes were cut at `--episode-cap`."""
    cut_episodes: int = 0
    no_update: bool = False
    """Whether the agent was saved before its first update."""
    info: dict[str, float] = field(default_factory=dict)
    """The mean of each number in the environment's `info`."""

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

    def far_below(self, returns: Sequence[float]) -> bool:
        """Whether other episodes did better by a quarter, and by more than luck explains."""
        if len(returns) < _FEWEST_TRAINING_EPISODES or len(self.returns) < 2:
            return False
        ours, theirs = self.eval_return, fmean(returns)
        luck = 2 * (stdev(returns) + stdev(self.returns) / len(self.returns) ** 0.5)
        return theirs - ours > max(luck, abs(ours) / 4, abs(theirs) / 4)


class Scorer:
    """Scores one agent as often as it is asked, and keeps what made that fast."""

    def __init__(
        self,
        plan: Plan,
        agent: Agent,
        sample: bool = False,
        after_step: Callable[[], None] = lambda: None,
        records: dict[int, Record] | None = None,
    ) -> None:
        """`records` of acting, by their count of environments, serve every seed of a plan."""
        self._plan, self._agent, self._after_step = plan.for_scoring(), agent, after_step
        self._explorer = sampled if sample else greedy
        self._records = {} if records is None else records
        self._fast_actors: dict[int, tuple[Actor, Watch]] = {}

    def score(self, episodes: int, is_interim: bool = False) -> Evaluation:
        """Plays fewer `episodes` if they keep reaching the cap, so an endless task is quick."""
        source, options = self._plan.env, self._plan.options
        # Native code rounds otherwise, so this may follow only from what a run stores.
        eager_rows = 1 if is_interim or options["steps"] >= _LONG_RUN else _EAGER_ROWS
        games = _SIDE_BY_SIDE if source.form == Form.TENSOR else options["envs"] // source.agents
        count, patience = max(1, min(episodes, games)), episodes * _PATIENCE
        most_cut = math.ceil(patience / (cap := options["episode_cap"]))
        if is_crowded := count > most_cut:
            # So many environments are played side by side only while their episodes are short.
            played, cut = self._play(episodes, count, patience // count, 1, eager_rows)
        if not is_crowded or cut:
            played, cut = self._play(episodes, min(count, most_cut), cap, most_cut, eager_rows)
        note = f"{cut} of {len(played)} scored episodes were cut at {cap:,} steps (--episode-cap)."
        if len(played) < episodes:
            note += f" The other {episodes - len(played)} were left out, to save time."
        info = means_of([each.info for each in played], source.tracked)
        return Evaluation([e.total_reward for e in played], note if cut else "", cut, info=info)

    def _play(
        self, episodes: int, games: int, cap: int, most_cut: int, eager_rows: int
    ) -> tuple[list[Episode], int]:
        """The episodes, and how many of them were cut."""
        plan, source, seed = self._plan, self._plan.env, self._plan.options["seed"]
        seeds = DerivedSeeds(source.fixed_count or games * source.agents, seed, Stream.EVALUATION)
        cut = seen = 0
        with (
            own_streams(derive_seed(seed, Stream.EVALUATION)),
            closing(make_batch(plan, seeds, cap, scoring=True)) as envs,
            evaluating(self._agent),
        ):
            is_fast = eager_rows == 1 and plan.options["trace"]
            actor = self._fast_actor(envs.count) if is_fast else self._new_actor(envs.count)
            player = _EagerAtFirst(envs, source.name, actor)
            player.eager_rows = eager_rows
            for rows in player.play(episodes):
                if rows == eager_rows and plan.options["trace"]:
                    _speed_up_stepping(player)
                    if not is_fast:
                        _speed_up_acting(plan, actor, self._records)
                self._after_step()
                cut += sum(episode.length == cap for episode in player.finished[seen:])
                seen = len(player.finished)
                if cut >= most_cut:
                    break
        return player.finished[:seen], cut

    def _new_actor(self, count: int) -> Actor:
        return Actor(self._agent, self._explorer, count, machine_if(self._plan.is_native))

    def _fast_actor(self, count: int) -> Actor:
        if count not in self._fast_actors or self._fast_actors[count][1].change():
            actor = self._new_actor(count)
            self._fast_actors[count] = actor, _speed_up_acting(self._plan, actor, self._records)
        return self._fast_actors[count][0]


class _EagerAtFirst(Player):
    eager_rows: int

    def _most_rows(self, played: int) -> float:
        return self.eager_rows - played if played < self.eager_rows else self.log.capacity


def _speed_up_stepping(player: Player) -> None:
    player.speed_up()
    if isinstance(envs := player.envs, TensorBatch):
        with suppress(NotCompilable):
            with left_as_found([*state_of(envs.root).values()]):
                record = record_stepping(envs, player.actor.machine)
            player.step_envs = recorded_stepping(player, envs, record)


def _speed_up_acting(plan: Plan, actor: Actor, records: dict[int, Record]) -> Watch:
    """Returns a watch on the Python values that its record rests on."""
    if plan.provides(tags.EAGER_ONLY):
        return Watch([])
    record = records.get(len(actor.row))
    places = record.assumptions.places(actor.root) if record else []
    try:
        if record is None or record.assumptions.broken_in(places):
            with left_as_found([*state_of(actor.root).values()]):
                record = records[len(actor.row)] = record_acting(actor)
            places = record.assumptions.places(actor.root)
        actor.act = act = recorded_acting(actor, record)
    except NotCompilable:
        return Watch([])
    # The environment may change a Python value that the policy reads.
    often = Watch(filter(may_change_at_any_step, places))
    if often.places:
        actor.act = lambda: actor.act_eagerly() if often.change() else act()
    return Watch(places)
