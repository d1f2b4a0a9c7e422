import math
from pathlib import Path

import pytest

import pgzoo
from pgzoo import Refused
from pgzoo.envs.arguments import read_arguments, split_arguments
from tests.helpers import quick
from tests.tiny_envs import Counter


def maker(flag=True, count=1, rate=0.5, name="a", shape=(1, 2), limit: float | None = None, **any):
    pass


def read(text):
    (value,) = read_arguments(split_arguments(text), maker, {}).values()
    return value


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        *[("flag=no", False), ("flag=On", True), ("x=False", False), ("x=null", None)],
        *[("count=1,000", 1000), ("count=007", 7), ("count=10_000", 10_000), ("x=−3", -3)],
        *[("limit=inf", math.inf), ("x=-Infinity", -math.inf), ("rate=.5", 0.5), ("x=1e5", 1e5)],
        *[("name=no", "no"), ("name=007", "007"), ("name=1e5", "1e5"), ("name=inf", "inf")],
        *[
            ("name=1,000", "1,000"),
            ("name=5", 5),
            ('x="no"', "no"),
            ("x=“no”", "no"),
            ("x=4x4", "4x4"),
        ],
        *[
            ("shape=3,4", (3, 4)),
            ("x=1,2,3", (1, 2, 3)),
            ("x=[1, None]", [1, None]),
            ("x=...", "..."),
        ],
        *[("x=2024-01-05", "2024-01-05"), ("x=C:\\new\\t.csv", "C:\\new\\t.csv"), ("x=a=b", "a=b")],
        ("x=~/d.csv", f"{Path.home()}/d.csv"),
    ],
)
def test_a_value_is_what_was_meant(text, meant):
    assert repr(read(text)) == repr(meant)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x=no", "x=false"),
        ("x=1,000", r"x=1000 or x=1\.000 or x=\[1,000\]"),
        ("rate=9,81", r"rate=9\.81"),
        ("rate=50%", "plain number"),
        ("x=[a,b]", "in quotes"),
    ],
)
def test_an_ambiguous_value_is_refused_with_its_spellings(text, message):
    with pytest.raises(Refused, match=message):
        read(text)


@pytest.mark.parametrize(
    ("annotation", "text", "meant"),
    [
        (str, "007", "007"),
        (str | None, "007", "007"),
        ("str | None", "007", "007"),
        (bool | None, "no", False),
        (list[int] | None, "1,100", (1, 100)),
    ],
)
def test_an_annotation_says_what_was_meant(annotation, text, meant):
    def annotated(x: annotation = None):
        pass

    assert read_arguments(split_arguments(f"x={text}"), annotated, {}) == {"x": meant}


def test_a_resumed_run_gets_the_same_values():
    given = []

    def env(code="", flag=True, **more):
        given.append(repr((code, flag, more)))
        return Counter()

    quick(
        env=env, env_args=["code=007", "flag=no", "a=nan", "b=inf", "c=(1,2)", 'd="off"'], out="run"
    )
    pgzoo.resume("run", 500, env=env)
    assert set(given) == {"('007', False, {'a': nan, 'b': inf, 'c': (1, 2), 'd': 'off'})"}
