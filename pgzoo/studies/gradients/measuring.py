"""Measures estimators on the same batches, and a reference on many others."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from pgzoo.base.limits import require_memory
from pgzoo.base.seeds import Stream, derive_seed, own_streams
from pgzoo.learning.learner import Learner
from pgzoo.planning.plan import Plan
from pgzoo.studies.execution.progress import Meter
from pgzoo.studies.gradients.moments import BLOCKS, Sums
from pgzoo.studies.gradients.probe import Estimator, FrozenPolicy, Reference
from pgzoo.studies.grid.cells import Cell
from pgzoo.training.job import Job

FITTING_BATCHES = 30


class Sizes(NamedTuple):
    episodes: int
    batches: int
    reference_batches: int
    fit_updates: int


@dataclass(frozen=True)
class Measured:
    estimates: list[Sums]
    reference: Sums
    truncated: bool


def measure(
    cells: Sequence[Cell],
    trained: tuple[Plan, Learner] | None,
    sizes: Sizes,
    meter: Meter,
) -> Measured:
    plan = cells[0].plan
    job = Job(plan)
    learner = trained[1] if trained else job.learner
    size = sum(parameter.numel() for parameter in learner.agent.parameters())
    require_memory(
        16 * BLOCKS * size * (len(cells) + 4), "Measuring gradients", "--hidden or --embedding"
    )
    with (
        own_streams(derive_seed(plan.options["seed"], Stream.ACTIONS)),
        job.training(),
        closing(FrozenPolicy(plan, learner, sizes.episodes, fresh=trained is None)) as policy,
    ):
        stream = policy.batches()
        fitting = list(islice(stream, FITTING_BATCHES))
        estimators = []
        for cell in cells:
            inherits = trained and trained[0].parts.get("baseline") == cell.plan.parts["baseline"]
            state = learner.named_state() if inherits else {}
            estimators.append(Estimator(cell.label, cell.plan, learner.agent.policy, state))
            estimators[-1].fit(fitting, sizes.fit_updates)
        reference = Reference(plan.options["gamma"], fitting)

        def gather(sources: Sequence[Estimator | Reference], count: int) -> list[Sums]:
            sums = [Sums(sum(weight.numel() for weight in policy.weights)) for _ in sources]
            for batch in islice(stream, count):
                gradients = policy.gradients(batch, [source.weights(batch) for source in sources])
                for each, gradient in zip(sums, gradients, strict=True):
                    each.add(gradient)
                meter.finish()
            return sums

        estimates = gather(estimators, sizes.batches)
        (truth,) = gather([reference], sizes.reference_batches)
        return Measured(estimates, truth, policy.truncated)
