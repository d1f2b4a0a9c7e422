"""Options that parts of more than one kind read."""

from pgzoo import Option

# fmt: off
BATCH_SIZE = Option("batch_size", int, 128, "Samples in one gradient step.",
                    at_least=1, at_most=1_000_000)
CRITIC_LR = Option("critic_lr", float, 2e-3, "Learning rate of the critic.",
                   above=0, search=(1e-4, 3e-2))
N_STEP = Option("n_step", int, None, "Most rewards before bootstrapping; by default, to the "
                "rollout's end, or 1 from replay.", at_least=1, at_most=10_000)
# fmt: on
