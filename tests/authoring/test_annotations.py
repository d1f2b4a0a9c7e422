"""Annotations are evaluated only on demand, so they may name what was never imported."""

import subprocess
import sys
from pathlib import Path

from tests.helpers import ENV_FILE, quick

ANNOTATED = f"""{ENV_FILE.read_text()}
import pgzoo

class Mine(Counter):
    size: Missing = 3

    def __init__(self, length: Missing = 3) -> Missing:
        super().__init__(length=length)

    def reset(self, *, seed: Missing = None, options=None):
        return super().reset(seed=seed)

class Wrapped(gym.Wrapper):
    def __init__(self, env: Missing):
        super().__init__(env)

@pgzoo.register("advantage", "mine")
def estimate(rollout: Missing, value, next_value) -> Missing:
    return rollout.reward - value, rollout.reward
"""


def test_in_a_file():
    Path("mine.py").write_text(ANNOTATED)
    theirs = {"plugin": "mine.py", "advantage": "mine", "wrappers": ["mine.py:Wrapped"]}
    assert quick("a2c", "mine.py:Mine", env_args=["length=4"], **theirs).eval_return == 4


def test_in_a_script_whose_code_goes_to_workers_and_is_known_again():
    work = """
from pgzoo.run_folder.code_digest import digest_of
print(digest_of(Mine)[0])
print(pgzoo.train("a3c", Mine, advantage="mine", steps=200).eval_return)
print(digest_of(Mine)[0])
"""
    Path("script.py").write_text(ANNOTATED + work)
    before, score, after = subprocess.check_output([sys.executable, "script.py"]).split()
    assert score == b"3.0" and before == after
