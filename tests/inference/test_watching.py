import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

import pgzoo
from tests.helpers import quick
from tests.tiny_envs import Counter


@pytest.mark.parametrize("fps", [12.5, 30, 125])
def test_a_video_lasts_as_long_as_its_episode(fps):
    class Filmed(Counter):
        metadata = {"render_modes": ["rgb_array"], "render_fps": fps}  # noqa: RUF012

        def __init__(self, render_mode=None):
            super().__init__(length=int(2 * fps))

        def render(self):
            return np.random.default_rng().integers(256, size=(8, 8, 3), dtype=np.uint8)

    run = quick(env=Filmed).run_dir
    for name in ("clip.gif", "clip.mp4"):
        pgzoo.evaluate(run, env=Filmed, video=name)
    with Image.open("clip.gif") as gif:
        delays = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert min(delays) >= 20 and sum(delays) == pytest.approx(2000, abs=20)
    with av.open("clip.mp4") as container:
        assert container.duration / av.time_base == pytest.approx(2, abs=0.02)
