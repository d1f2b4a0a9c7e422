from dataclasses import replace

from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo.shared_options import BATCH_SIZE, CRITIC_LR, EPOCHS
from pgzoo_plugins import references
from pgzoo_plugins.policies import HOLDS_AN_ENCODER, TRAINS_AN_ENCODER

# fmt: off
ENTROPY = Option("entropy", float, 0.0, "Weight of the entropy bonus.",
                 at_least=0, search=(1e-5, 0.1), schedulable=True)
MIN_ENTROPY = Option("min_entropy", float, None,
                     "Push the policy's mean entropy back up to this, in nats.", schedulable=True)
STANDARDIZE = Option("standardize", bool, False, "Give each batch's weights mean 0, deviation 1.")
CRITICS = Option("critics", int, 1, "Q networks, of which the least is believed.",
                 at_least=1, at_most=20)
IN_EPOCHS = [BATCH_SIZE, EPOCHS, replace(STANDARDIZE, default=True)]
PG_OPTIONS = [
    ENTROPY,
    MIN_ENTROPY,
    STANDARDIZE,
    Option("surrogate", str, "log-prob", "Ascend weight · log π, or weight · π / π_behaviour.",
           choices=("log-prob", "prob")),
]
PPO_OPTIONS = [
    *IN_EPOCHS,
    ENTROPY,
    MIN_ENTROPY,
    Option("clip", float, 0.2, "How far π / π_behaviour may gain by leaving 1.",
           above=0, search=(0.1, 0.4), schedulable=True),
    Option("target_kl", float, None, "End a rollout's epochs once a minibatch's KL is above this.",
           above=0, schedulable=True),
]
TRPO_OPTIONS = [
    *IN_EPOCHS,
    Option("max_kl", float, 0.02, "Size of the policy's step. It follows --lr-schedule.",
           above=0, search=(1e-3, 0.1)),
    Option("line_search", bool, True,
           "Shorten the step until it is safe. Without it, this is the natural policy gradient."),
    Option("cg_steps", int, 10, "Steps of conjugate gradient.", at_least=1, at_most=1000),
    Option("cg_damping", float, 0.1, "Added to the Fisher matrix's diagonal.", above=0),
]
POLICY_DELAY = Option("policy_delay", int, 1, "Updates of the critic for each of the policy.",
                      at_least=1, at_most=8)
TD3_OPTIONS = [
    CRITIC_LR,
    CRITICS,
    POLICY_DELAY,
    Option("target_noise", float, 0.0, "Deviation of the noise on the target's action.",
           at_least=0, schedulable=True),
    Option("target_noise_clip", float, 0.5, "Largest size of that noise.", at_least=0),
]
CRITIC_DECAY = Option("critic_decay", float, 0.0, "L2 weight decay of the critic.", at_least=0)
SAC_OPTIONS = [
    CRITIC_LR,
    replace(CRITICS, default=2),
    POLICY_DELAY,
    Option("alpha", float, 0.01, "First weight of the entropy, in scaled rewards.", above=0),
    Option("alpha_lr", float, 3e-3, "Learning rate of log α; 0 keeps α fixed.", at_least=0),
    Option("target_entropy", float, -1.0, "What α steers to, for each element of the action.",
           schedulable=True),
]
DOUBLE = Option("double", bool, False,
                "Let the online network choose the action that the target network values.")
# fmt: on

ON_POLICY = [tags.STOCHASTIC_POLICY, tags.SAMPLED_ACTIONS, tags.FRESH_ROLLOUTS]
Q_LEARNING = [tags.BOOTSTRAP, tags.TD_ERRORS]


@hookimpl
def pgzoo_updaters() -> list[PartSpec]:
    return [
        PartSpec(
            "pg",
            "The stochastic policy gradient: one step on each fresh batch",
            f"{__name__}.pg:PolicyGradient",
            options=PG_OPTIONS,
            requires=ON_POLICY,
            uses=["advantage", "baseline"],
            reference=references.TEXTBOOK,
        ),
        PartSpec(
            "ppo",
            "Several epochs on each rollout, with a clipped probability ratio",
            f"{__name__}.ppo:ProximalPolicyOptimization",
            options=PPO_OPTIONS,
            requires=ON_POLICY,
            uses=["advantage", "baseline"],
            reference=references.PPO,
        ),
        PartSpec(
            "trpo",
            "One natural-gradient step on each rollout, within a bound on KL",
            f"{__name__}.trpo:TrustRegion",
            options=TRPO_OPTIONS,
            requires=[*ON_POLICY, tags.VALUE_FUNCTION, tags.ONE_LEARNER],
            uses=["advantage", "baseline"],
            ignores=["lr"],
            reference=references.TRPO,
        ),
        PartSpec(
            "dpg",
            "The deterministic policy gradient, through a learned Q",
            f"{__name__}.dpg:DeterministicPolicyGradient",
            options=[*TD3_OPTIONS, CRITIC_DECAY],
            provides=Q_LEARNING,
            requires=[tags.DETERMINISTIC_POLICY, tags.REPLAY],
            uses=["critic", "target-sync"],
            reference=references.DDPG,
        ),
        PartSpec(
            "sac",
            "Ascends Q plus entropy, whose weight tunes itself",
            f"{__name__}.sac:SoftActorCritic",
            options=SAC_OPTIONS,
            provides=Q_LEARNING,
            requires=[tags.REPARAMETERISED, tags.REPLAY],
            uses=["critic", "target-sync"],
            reference=references.SAC,
        ),
        PartSpec(
            "crossq",
            "SAC whose critics take this step and the next as one batch, for batch norm",
            f"{__name__}.crossq:CrossQ",
            options=SAC_OPTIONS,
            provides=Q_LEARNING,
            requires=[tags.REPARAMETERISED, tags.REPLAY],
            uses=["critic", "target-sync"],
            reference=references.CROSSQ,
        ),
        PartSpec(
            "td7",
            "TD3 with learned embeddings of states and actions, and clipped targets",
            f"{__name__}.td7:TD7",
            options=TD3_OPTIONS,
            provides=[*Q_LEARNING, TRAINS_AN_ENCODER],
            requires=[HOLDS_AN_ENCODER, tags.REPLAY],
            uses=["critic", "target-sync"],
            reference=references.TD7,
        ),
        PartSpec(
            "pqn",
            "Q-learning from fresh rollouts, with no replay and no target network",
            f"{__name__}.pqn:ParallelQLearning",
            options=[BATCH_SIZE, EPOCHS],
            provides=[tags.VALUE_FUNCTION, tags.FULL_RETURNS],
            requires=[tags.ACTION_VALUES, tags.FRESH_ROLLOUTS],
            uses=["advantage"],
            reference=references.PQN,
        ),
        PartSpec(
            "dqn",
            "Q-learning: regresses each action's value on the best that follows",
            f"{__name__}.dqn:DeepQLearning",
            options=[DOUBLE],
            provides=Q_LEARNING,
            requires=[tags.ACTION_VALUES, tags.REPLAY],
            uses=["target-sync"],
            reference=references.DQN,
        ),
    ]
