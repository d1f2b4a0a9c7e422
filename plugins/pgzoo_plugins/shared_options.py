"""Options that parts of more than one kind read."""

from pgzoo import Option

CRITIC_LR = Option(
    "critic_lr", float, 2e-3, "Learning rate of the critic.", above=0, search=(1e-4, 3e-2)
)
