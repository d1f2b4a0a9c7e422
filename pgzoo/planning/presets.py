"""Tuned settings, read from the TOML files that plugins supply.

[[preset]]
algo = "a2c"
env = ["CartPole-v1"]   # `*` matches any text; leave out to match every environment
name = "auto"           # the default; `--preset NAME` picks any other
lr = 0.003              # every other key is a setting
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pgzoo.base.errors import Refused
from pgzoo.base.names import dashed, match
from pgzoo.discovery.registry import Registry
from pgzoo.planning.config import Settings, normalise, read_toml


@dataclass(frozen=True)
class Preset:
    name: str
    algos: list[str]
    envs: list[str]
    settings: Settings
    origin: str

    def __str__(self) -> str:
        return f"{self.name} for {', '.join(self.envs)}" if self.envs else self.name

    def covers(self, env: str) -> bool:
        return env in self.envs or any(fnmatchcase(env, each) for each in self.envs or ["*"])


def presets(registry: Registry, algo: str) -> Iterator[Preset]:
    for plugin in registry.plugins:
        for path in plugin.preset_files:
            for table in read_toml(path).get("preset", []):
                settings = normalise(table)
                name = dashed(settings.pop("name", "auto"))
                algos = [dashed(each) for each in _as_list(settings.pop("algo", []))]
                envs = _as_list(settings.pop("env", []))
                if algo in algos:
                    yield Preset(name, algos, envs, settings, f"'{path}'")


def find_preset(registry: Registry, name: object, algo: str, env: str) -> Preset | None:
    """The preset to apply. One for this very environment wins, and then the latest plugin's."""
    if name == "none":
        return None
    known = list(presets(registry, algo))
    names = dict.fromkeys(["auto", "none", *(preset.name for preset in known)])
    name = match(name, names, f"{algo} preset")
    matching = [p for p in known if p.name == name and p.covers(env)]
    if not matching and name not in ("auto", "none"):
        raise Refused(f"The {algo} preset '{name}' does not cover {env}. Use --preset none.")
    return max(reversed(matching), key=lambda p: (env in p.envs, bool(p.envs)), default=None)


def _as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
