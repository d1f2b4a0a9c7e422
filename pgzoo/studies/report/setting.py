"""What a paper says of its experiments: shared settings, presets, versions and commands."""

from collections.abc import Sequence
from dataclasses import dataclass

from pgzoo.base.names import dashed
from pgzoo.base.options import show
from pgzoo.base.shell import quoted
from pgzoo.studies.grid.identity import comparable
from pgzoo.studies.grid.labels import differences, printable
from pgzoo.studies.report.records import Pool

_MOST_COMMANDS = 20


@dataclass
class Setting:
    shared: dict[str, dict[str, str]]
    """By environment: the settings that all its cells have in common."""
    presets: list[str]
    versions: dict[str, list[str]]
    commands: list[str]

    def lines(self) -> list[tuple[str, str]]:
        versions = (f"{name} {' and '.join(each)}" for name, each in self.versions.items())
        return [
            *(("To repeat it", command) for command in self.commands),
            ("Presets", "; ".join(self.presets) or "none"),
            ("Versions", ", ".join(versions) or "unknown"),
            *(
                (f"Shared on {env}", " ".join(f"{name}={value}" for name, value in each.items()))
                for env, each in self.shared.items()
            ),
        ]


def describe_setting(pools: Sequence[Pool], commands: Sequence[str]) -> Setting:
    shared: dict[str, dict[str, str]] = {}
    for env in dict.fromkeys(pool.env for pool in pools):
        settings = [pool.settings for pool in pools if pool.env == env]
        left_out = {*differences(settings), "env", "preset"}
        shared[env] = {
            printable(dashed(name)): printable(show(value))
            for name, value in (settings[0] | comparable(settings[0])).items()
            if name not in left_out and value != "none"
        }
    runs = [(pool, run) for pool in pools for run in pool.runs]
    presets = {f"{p.settings.get('algo')}: {r.preset}" for p, r in runs if r.preset != "none"}
    versions: dict[str, list[str]] = {}
    for name, version in dict.fromkeys(item for _, run in runs for item in run.versions.items()):
        versions.setdefault(printable(name), []).append(printable(version))
    each_run = [quoted("pgzoo", "run", "--config", p.runs[0].path / "config.toml") for p in pools]
    repeats = [*dict.fromkeys(commands)] or [*map(printable, each_run)]
    return Setting(shared, sorted(map(printable, presets)), versions, repeats[:_MOST_COMMANDS])
