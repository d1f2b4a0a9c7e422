"""Tags that parts provide and require. Any string is a tag; these are the ones in common use.

Each is a noun phrase, because refusals quote it: "The advantage 'gae' needs <tag>".
"""

# The environment provides these.
DISCRETE_ACTIONS = "discrete actions"
CONTINUOUS_ACTIONS = "continuous actions"
BOUNDED_ACTIONS = "finite action bounds"

STOCHASTIC_POLICY = "a stochastic policy"
DETERMINISTIC_POLICY = "a deterministic policy"
SAMPLED_ACTIONS = "actions sampled from the policy"

FRESH_ROLLOUTS = "fresh rollouts"
WHOLE_EPISODES = "whole episodes"
REPLAY = "replayed transitions"

VALUE_FUNCTION = "a learned value function"
FULL_RETURNS = "whole episodes or a learned value function"
BOOTSTRAP = "an estimate that bootstraps"

# The core looks for these.
WORKER_PROCESSES = "worker processes"
EAGER_ONLY = "a step that cannot be compiled"
