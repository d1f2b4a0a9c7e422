from typing import TYPE_CHECKING

import pgzoo
from pgzoo import Option, tags

if TYPE_CHECKING:  # so that `pgzoo list` does not wait for torch
    from torch import Tensor


@pgzoo.register(
    "advantage",
    "upgo",
    options=[Option("upgo_margin", float, 0.0, "How bad a TD error may be and keep the trace.")],
    provides=[tags.BOOTSTRAP],
    requires=[tags.VALUE_FUNCTION],
    reference="Vinyals et al. (2019), Grandmaster Level in StarCraft II",
)
def upgo(
    rollout: pgzoo.Rollout, value: Tensor, next_value: Tensor, *, gamma: float, upgo_margin: float
) -> tuple[Tensor, Tensor]:
    """Follows the rewards for as long as they beat the critic's forecast."""
    delta = rollout.reward + gamma * next_value * ~rollout.terminated - value
    keeps_going = rollout.continues & (delta.roll(-1, 0) >= -upgo_margin)
    advantage = pgzoo.discounted_sum(delta, gamma * keeps_going)
    # The advantage is optimistic on purpose, so the critic learns from the plain return.
    return advantage, value + pgzoo.discounted_sum(delta, gamma * rollout.continues)
