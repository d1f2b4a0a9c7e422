import torch
from torch import Tensor

from pgzoo import Advantage, Baseline, Rollout


class GroupBaseline(Baseline):
    """b_t = the mean return that the group's other episodes had at step t, or at their last step.

    An episode's own return in its baseline would bias the gradient. Episodes lie end to end in one
    column, and each `group_size` in a row are a group.
    """

    def __init__(self, advantage: Advantage, group_size: int) -> None:
        super().__init__()
        self.estimator, self.group_size = advantage, group_size

    def forward(self, rollout: Rollout) -> Tensor:
        nothing = torch.zeros_like(rollout.reward)
        returns = self.estimator(rollout, nothing, nothing)[1][:, 0]
        step = rollout.step[:, 0]
        episode = (step == 0).cumsum(0) - 1
        lengths = step.new_zeros(len(step) + self.group_size).index_add(
            0, episode, torch.ones_like(step)
        )
        first_rows = lengths.cumsum(0) - lengths

        members = (episode - episode % self.group_size)[:, None] + torch.arange(self.group_size)
        others = (members != episode[:, None]) & (lengths[members] > 0)
        rows = first_rows[members] + torch.minimum(step[:, None], lengths[members] - 1)
        others &= rollout.real[rows, 0] > 0
        total = (returns[rows] * others).sum(-1, keepdim=True)
        return total / others.sum(-1, keepdim=True).clamp(min=1)
