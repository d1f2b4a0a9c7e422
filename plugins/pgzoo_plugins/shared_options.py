"""Options that parts of more than one kind read."""

from pgzoo import Option

CRITIC_LR = Option("critic_lr", float, 2e-3, "Learning rate of the critic.", above=0)
