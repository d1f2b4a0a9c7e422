"""Atari games, with the preprocessing of Mnih et al. (2015)."""

import importlib
from functools import partial
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from pgzoo.extras import require_extra

REPEATS, STACK = 4, 4
_BATCH_SETTINGS = {
    "game",
    "frameskip",
    "full_action_space",
    "max_num_frames_per_episode",
    "repeat_action_probability",
}


def register_games_for(name: str) -> None:
    """Importing the emulator takes a while, so it waits until an id is not found without it."""
    if name.lower().startswith("ale/") or "noframeskip" in name.lower():
        require_extra("atari", "An Atari game", "ale_py", "cv2")
    if name not in gym.registry and find_spec("ale_py"):
        importlib.import_module("ale_py")


def is_game(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith("ale_py")


def make_game(spec: EnvSpec, **arguments: Any) -> gym.Env[Any, Any]:
    """Up to 30 no-ops at the start, and stacks of 4 grey 84 × 84 frames, each the maximum of 2."""
    require_extra("atari", "An Atari game", "ale_py", "cv2")
    ale = importlib.import_module("ale_py")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # or each game prints a banner
    if arguments.get("obs_type") == "ram":
        return gym.make(spec, **arguments)
    repeats, grey = arguments.pop("frameskip", REPEATS), arguments.get("obs_type") != "rgb"
    # The preprocessing reads the screen by itself, so the game need give only its cheapest view.
    arguments.update(frameskip=1, obs_type="grayscale")
    game = gym.make(spec, **arguments)
    return gym.wrappers.FrameStackObservation(
        gym.wrappers.AtariPreprocessing(game, frame_skip=repeats, grayscale_obs=grey), STACK
    )


def batch_settings(maker: object) -> dict[str, Any] | None:
    """What ale-py's vector form takes, if this makes a game that it can stand in for."""
    if not isinstance(maker, partial) or maker.func is not make_game:
        return None
    spec: EnvSpec = maker.args[0]
    if spec.kwargs.keys() != _BATCH_SETTINGS or spec.max_episode_steps or spec.additional_wrappers:
        return None
    return spec.kwargs | {"frameskip": REPEATS}
