"""Shows an agent at work: in a window, or in a video file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from pgzoo.base.errors import Refused
from pgzoo.base.extras import require_extra
from pgzoo.envs.forms import Form
from pgzoo.envs.wrappers import close_quietly
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.files import replacing

_CODECS = {".gif": ("gif", "rgb8"), ".mp4": ("libx264", "yuv420p")}
_DEFAULT_FPS = 30
# A GIF counts delays in hundredths of a second, and browsers slow down any below two.
_MOST_GIF_FPS = 50


def rendering(plan: Plan, mode: str, *wrappers: Any) -> Plan:
    """The plan with one environment, which renders in this mode."""
    if plan.env.form != Form.SINGLE:
        raise Refused(f"'{plan.env.name}' is {plan.env.form}, and pgzoo renders only single ones.")
    close_quietly(env := plan.env.make())
    if mode not in env.metadata.get("render_modes", []):
        raise Refused(f"'{plan.env.name}' cannot render: its render_modes do not include '{mode}'.")
    source = replace(
        plan.env,
        args={**plan.env.args, "render_mode": mode},
        wrappers=(*plan.env.wrappers, *wrappers),
    )
    plan = plan.with_options(envs=1, env_processes=0, native_envs=False)
    return replace(plan, env=source, native_env=None)


@contextmanager
def recording(plan: Plan, path: Path) -> Iterator[Plan]:
    """A plan whose episodes are written to a GIF or an MP4, frame by frame."""
    if path.suffix.lower() not in _CODECS:
        raise Refused(f"--video must end in .gif or .mp4, not '{path.name}'.")
    require_extra("video", "A video", "av")
    import av

    codec, pixel_format = _CODECS[path.suffix.lower()]
    with replacing(path) as file, av.open(file, "w", path.suffix.lower()[1:]) as container:

        class Recorded(gym.Wrapper[Any, Any, Any, Any]):
            steps = frames = 0

            def step(self, action: Any) -> Any:
                fps = Fraction(float(self.metadata.get("render_fps") or _DEFAULT_FPS))
                fps = fps.limit_denominator(1000)
                rate = min(fps, Fraction(_MOST_GIF_FPS)) if codec == "gif" else fps
                if self.steps / fps >= self.frames / rate:  # else the next frame is not yet due
                    self._record(rate)
                    self.frames += 1
                self.steps += 1
                return super().step(action)

            def _record(self, rate: Fraction) -> None:
                frame = av.VideoFrame.from_ndarray(np.asarray(self.render()), format="rgb24")
                if not container.streams.video:
                    encoder: Any = container.add_stream(codec, rate).codec_context
                    # H.264 takes only even sizes.
                    encoder.width, encoder.height = (
                        -(-n // 2) * 2 for n in (frame.width, frame.height)
                    )
                    encoder.pix_fmt = pixel_format
                container.mux(container.streams.video[0].encode(frame))

        yield rendering(plan, "rgb_array", Recorded)
        container.mux(container.streams.video[0].encode())
