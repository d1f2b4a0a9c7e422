"""Options that parts of several kinds read. Declare these very objects, and they cannot clash."""

from pgzoo.base.options import Option

# fmt: off
BATCH_SIZE = Option("batch_size", int, 128, "Samples in one gradient step.",
                    at_least=1, at_most=1_000_000)
CRITIC_LR = Option("critic_lr", float, 2e-3, "Learning rate of the critic.",
                   above=0, search=(1e-4, 3e-2))
N_STEP = Option("n_step", int, None, "Most rewards before bootstrapping; none means to the "
                "rollout's end, or 1 from replay.", at_least=1, at_most=10_000)
BUFFER_SIZE = Option("buffer_size", int, 1_000_000, "Transitions that are kept.", at_least=1)
EPOCHS = Option("epochs", int, 10, "Passes over each rollout.", at_least=1, at_most=1000)
# fmt: on
