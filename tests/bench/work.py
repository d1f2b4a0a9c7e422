"""A piece of work, stated once so that every contestant's settings derive from the same numbers.

Both venvs import this module, so it uses the standard library only.
"""

from dataclasses import asdict, dataclass, field, replace

# Defaults that would make the work differ from a peer's.
_AS_THE_PEERS = {algo: {"n_step": 1} for algo in ("ddpg", "td3", "sac", "dqn")}
_AS_THE_PEERS |= {algo: {"min_entropy": "none"} for algo in ("a2c", "a3c", "impala")}
_AS_THE_PEERS |= {"ppo": {"standardize": True, "entropy": 0}}


@dataclass(frozen=True)
class Work:
    """One training run. A field left at None does not apply to the algorithm."""

    algo: str
    env: str
    steps: int  # environment steps, over all workers
    env_args: dict = field(default_factory=dict)
    envs: int = 1  # per worker
    workers: int | None = None
    rollout_steps: int | None = None
    episodes: int | None = None  # per update
    hidden: tuple[int, ...] = (64, 64)
    embedding: int | None = None  # features of an image
    activation: str = "tanh"
    optimizer: str = "rmsprop"
    batch_size: int | None = None
    epochs: int | None = None
    warmup_steps: int | None = None
    updates_per_step: int | None = None
    seed: int = 0
    device: str = "cpu"
    env_processes: int = 0
    more: dict = field(default_factory=dict)  # options that only pgzoo has

    @property
    def warmup(self) -> int:
        return self.warmup_steps or 0

    @property
    def round_steps(self) -> int:
        """Environment steps that one worker takes between two rounds of learning."""
        return self.envs * (self.rollout_steps or 1)

    def expected_updates(self, steps: int) -> float:
        """The gradient steps that belong to `steps` environment steps after the warm-up."""
        if self.updates_per_step:
            return steps * self.updates_per_step
        if self.epochs:
            return steps * self.epochs / self.batch_size
        return steps / self.round_steps

    def scaled(self, factor: float) -> Work:
        """The same work, longer or shorter, in whole rounds."""
        unit = self.round_steps * (self.workers or 1)
        rounds = max(4, round((self.steps - self.warmup) * factor / unit))
        return replace(self, steps=self.warmup + rounds * unit)

    def pgzoo_options(self) -> dict:
        """Keywords of `pgzoo.train`, less `env_args`. pgzoo refuses options that go unused."""
        options = {key: value for key, value in asdict(self).items() if value is not None}
        del options["env_args"]
        options |= _AS_THE_PEERS.get(self.algo, {})
        options |= options.pop("more")
        return options | {"hidden": tuple(self.hidden), "preset": "none", "eval_episodes": 0}

    def describe(self) -> str:
        parts = [self.env]
        if self.rollout_steps:
            workers = f"{self.workers} workers x " if self.workers else ""
            parts.append(f"{workers}{self.envs} env x {self.rollout_steps} steps")
        if self.epochs:
            parts.append(f"{self.epochs} epochs, batch {self.batch_size}")
        elif self.batch_size:
            parts.append(f"batch {self.batch_size}, {self.updates_per_step} update a step")
        layers = "-".join(map(str, self.hidden))
        parts += [f"layers {layers} {self.activation}", self.optimizer, f"{self.steps:,} steps"]
        parts += [f"{self.env_processes} environment processes"] * bool(self.env_processes)
        return ", ".join([*parts, f"on {self.device}"])


@dataclass(frozen=True)
class Timing:
    """What was done after the warm-up, and how long it took."""

    steps: int
    seconds: float
    updates: int | None  # None where the library does not expose the count

    @property
    def speed(self) -> float:
        return self.steps / self.seconds

    @classmethod
    def of_pgzoo(cls, work: Work, steps: int, updates: int, train_seconds: float) -> Timing:
        # pgzoo's clock includes the warm-up. Its steps are cheap, so they earn no credit.
        return cls(steps - work.warmup, train_seconds, updates)
