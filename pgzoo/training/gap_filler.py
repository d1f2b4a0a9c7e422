"""Makes full rollouts of true steps, where some rows of the environments have none."""

import numpy as np
import torch

from pgzoo.parts.batches import Rollout
from pgzoo.parts.leaves import Array


class GapFiller:
    """Each environment's steps go down its own column. The surplus of some fills the others' gaps.

    Where a column passes from one environment to another, the step before is marked truncated, so
    no trace crosses. What is left over, less than a row, opens the next rollout.
    """

    def __init__(self) -> None:
        self._pieces: list[Rollout] = []
        self._sources: list[Array] = []

    def __len__(self) -> int:
        return sum(map(len, self._sources))

    def add(self, tape: Rollout, taken: Array) -> None:
        """The steps of the tape's first rows that were `taken`."""
        rows, columns = taken.nonzero()
        places = torch.from_numpy(rows * taken.shape[1] + columns).to(tape.reward.device)
        self._pieces.append(
            tape.like([t.flatten(0, 1).index_select(0, places) for t in tape.tensors()])
        )
        self._sources.append(columns)

    def fill(self, rollout: Rollout) -> None:
        rows, columns = rollout.reward.shape
        sources = np.concatenate(self._sources)
        by_source = sources.argsort(kind="stable")
        ranks = np.empty_like(sources)
        ranks[by_source] = np.arange(len(ranks)) - np.searchsorted(
            sources[by_source], sources[by_source]
        )
        at_home = (ranks < rows) & (sources < columns)
        picks = np.full((columns, rows), -1)
        picks[sources[at_home], ranks[at_home]] = np.flatnonzero(at_home)
        guests, left = np.split(np.flatnonzero(~at_home), [np.count_nonzero(picks < 0)])
        picks[picks < 0] = guests[sources[guests].argsort(kind="stable")]
        picks = picks.T

        device = rollout.reward.device
        chosen, kept = (torch.from_numpy(each.ravel()).to(device) for each in (picks, left))
        fields = [
            torch.cat(each) for each in zip(*(p.tensors() for p in self._pieces), strict=True)
        ]
        for place, field in zip(rollout.tensors(), fields, strict=True):
            place.copy_(field.index_select(0, chosen).view_as(place))
        breaks = (np.diff(sources[picks], axis=0) != 0) | (np.diff(ranks[picks], axis=0) != 1)
        rollout.truncated[:-1] |= torch.from_numpy(breaks).to(device)
        self._pieces = [rollout.like([field.index_select(0, kept) for field in fields])]
        self._sources = [sources[left]]
