"""rejax: the whole loop, environment included, compiled by JAX."""

import time

import jax
import jax.numpy as jnp
from rejax import PPO, SAC, TD3

from tests.bench.drivers import REPLAY_CAPACITY, confine_jax, serve
from tests.bench.work import Timing, Work


class OneCriticTD3(TD3):
    """TD3's loss unpacks two values whatever `num_critics` says, so give it one value twice."""

    @property
    def vmap_critic(self):
        critics = super().vmap_critic
        return lambda *inputs: jnp.tile(critics(*inputs), (2, 1))


def ppo(work: Work):
    return PPO.create(
        env=work.env,
        agent_kwargs={"activation": work.activation, "hidden_layer_sizes": work.hidden},
        num_envs=work.envs,
        num_steps=work.rollout_steps,
        num_epochs=work.epochs or 1,
        num_minibatches=work.round_steps // (work.batch_size or work.round_steps),
    )


def replay_settings(work: Work) -> dict:
    return {
        "env": work.env,
        "num_envs": work.envs,
        "num_epochs": work.envs * work.updates_per_step,
        "batch_size": work.batch_size,
        "buffer_size": min(work.steps, REPLAY_CAPACITY),
        "fill_buffer": work.warmup,
    }


def td3(work: Work, algorithm=TD3, **settings):
    algo = algorithm.create(
        actor_kwargs={"activation": work.activation},
        critic_kwargs={"activation": work.activation},
        **replay_settings(work),
        **settings,
    )
    # `create` fixes the layers at 64.
    layers = {"hidden_layer_sizes": tuple(work.hidden)}
    return algo.replace(actor=algo.actor.clone(**layers), critic=algo.critic.clone(**layers))


def ddpg(work: Work):
    return td3(work, OneCriticTD3, num_critics=1, policy_delay=1, target_noise=0.0)


def sac(work: Work):
    layers = {"agent_kwargs": {"activation": work.activation}, "hidden_layer_sizes": work.hidden}
    return SAC.create(**replay_settings(work), **layers)


BUILDERS = {"a2c": ppo, "ppo": ppo, "ddpg": ddpg, "td3": td3, "sac": sac}


def train(work: Work, threads: int) -> Timing:
    confine_jax(threads)
    algo = BUILDERS[work.algo](work)

    # Its own `train` is this loop with evaluations added. The count is an input here, so the
    # untimed rounds and the timed ones share one compilation.
    def advance(state, rounds):
        return jax.lax.fori_loop(0, rounds, lambda _, state: algo.train_iteration(state), state)

    state = jax.jit(algo.init_state)(jax.random.PRNGKey(work.seed))
    compiled = jax.jit(advance).lower(state, 1).compile()
    untimed = work.warmup // work.round_steps + 1
    before = jax.block_until_ready(compiled(state, untimed))
    start = time.perf_counter()
    after = jax.block_until_ready(compiled(before, work.steps // work.round_steps - untimed))
    seconds = time.perf_counter() - start
    steps = int(after.global_step) - int(before.global_step)
    return Timing(steps, seconds, int(after.critic_ts.step) - int(before.critic_ts.step))


if __name__ == "__main__":
    serve(train)
