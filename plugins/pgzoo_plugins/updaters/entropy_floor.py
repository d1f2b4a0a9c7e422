from torch import Tensor

from pgzoo import Distribution, Rollout


def floor_penalty(batch: Rollout, distribution: Distribution, least: float | Tensor) -> Tensor:
    """max(0, least − mean(entropy))²

    A bonus must suit the size of the advantages, and holds the policy at uniform while rewards
    are flat. This does neither.
    """
    return (least - batch.mean(distribution.entropy())).clamp(min=0).square()
