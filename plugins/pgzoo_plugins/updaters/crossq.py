import torch
from torch import Tensor

from pgzoo import Estimates, Replayed
from pgzoo_plugins.updaters.sac import SoftActorCritic


class CrossQ(SoftActorCritic):
    """SAC whose critics take (s, a) and (s′, a′) as one batch, so that batch norm sees both.

    It then needs no target network. If there is one, it gives Q′, with those statistics.
    """

    def estimates(self, batch: Replayed, next_action: Tensor) -> tuple[Estimates, Estimates]:
        observations = torch.cat((batch.observation, batch.next_observation))
        both = self.critics.forward(observations, torch.cat((batch.action, next_action)))
        now, later = map(list, zip(*(each.chunk(2, -1) for each in both), strict=True))
        if self.target_critics is not self.critics:
            with torch.no_grad():
                later = self.target_critics.forward(batch.next_observation, next_action)
        return now, later
