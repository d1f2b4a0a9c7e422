"""Atari games, with the preprocessing of Mnih et al. (2015)."""

import importlib
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from pgzoo import EnvFamily, require_extra
from pgzoo_plugins.env_families.atari_batch import REPEATS, STACK, AtariBatch

_BATCH_SETTINGS = {
    "game",
    "frameskip",
    "full_action_space",
    "max_num_frames_per_episode",
    "repeat_action_probability",
}


class Atari(EnvFamily):
    def register(self) -> None:
        require_extra("atari", "An Atari game", "ale_py", "cv2")
        ale = importlib.import_module("ale_py")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # or each game prints a banner

    def owns(self, spec: EnvSpec) -> bool:
        return str(spec.entry_point).startswith("ale_py")

    def make(self, spec: EnvSpec, /, **arguments: Any) -> gym.Env[Any, Any]:
        """Up to 30 no-ops at the start, then stacks of 4 grey frames, each the maximum of 2."""
        self.register()  # a worker process has yet to
        if arguments.get("obs_type") == "ram":
            return gym.make(spec, **arguments)
        repeats, grey = arguments.pop("frameskip", REPEATS), arguments.get("obs_type") != "rgb"
        # The preprocessing reads the screen itself, so the game need give only its cheapest view.
        arguments.update(frameskip=1, obs_type="grayscale")
        game = gym.make(spec, **arguments)
        can_wait = game.unwrapped.get_action_meanings()[0] == "NOOP"  # type: ignore[attr-defined]
        frames = gym.wrappers.AtariPreprocessing(game, 30 * can_wait, repeats, grayscale_obs=grey)
        return gym.wrappers.FrameStackObservation(frames, STACK)

    def vector_form(self, spec: EnvSpec) -> partial[AtariBatch] | None:
        altered = spec.max_episode_steps or spec.additional_wrappers
        if altered or spec.kwargs.keys() != _BATCH_SETTINGS:
            return None
        return partial(AtariBatch, spec.kwargs | {"frameskip": REPEATS})
