"""Tags that parts provide and require. Any string is a tag; these are the ones in common use.

Each is a noun phrase, because refusals quote it: "The advantage 'gae' needs <tag>".
"""

# The environment provides these.
DISCRETE_ACTIONS = "discrete actions"
CONTINUOUS_ACTIONS = "continuous actions"
BOUNDED_ACTIONS = "finite action bounds"
MIXED_ACTIONS = "actions with discrete and continuous elements"
IMAGES = "an image in the observation"
GOALS = "the keys achieved_goal and desired_goal in the observation"

STOCHASTIC_POLICY = "a stochastic policy"
DETERMINISTIC_POLICY = "a deterministic policy"
REPARAMETERISED = "a policy whose samples carry a gradient"
NORMAL_DRAWS = "a policy that samples by way of normal noise"
ACTION_VALUES = "a policy of action values"
SAMPLED_ACTIONS = "actions sampled from the policy"

FRESH_ROLLOUTS = "fresh rollouts"
WHOLE_EPISODES = "whole episodes"
REPLAY = "replayed transitions"
TD_ERRORS = "an updater that reports each sample's td_error"
SHARED_STARTS = "groups of episodes that share a start"

VALUE_FUNCTION = "a learned value function"
FULL_RETURNS = "whole episodes or a learned value function"
BOOTSTRAP = "an estimate that bootstraps"
ONE_LEARNER = "weights that no other process changes"

# The core looks for these.
WORKER_PROCESSES = "worker processes"
LOCKSTEP = "ranks that take every update together"
TENSOR_FORM = "an environment written as tensor code"
EAGER_ONLY = "a step that cannot be traced"
LAG_CORRECTION = "a correction for a policy that has moved on"
