"""Turns a design into cells: a checked plan for each mix that fits, and a reason for each other."""

from dataclasses import dataclass, field
from functools import cached_property

from pgzoo.base.errors import Misfit, Refused, UnusedOption
from pgzoo.base.names import dashed
from pgzoo.planning.config import Settings
from pgzoo.planning.plan import Plan
from pgzoo.planning.planner import make_plan
from pgzoo.planning.request import DEFAULT_ENVS, Request
from pgzoo.run_folder.provenance import Loaded, loaded_by
from pgzoo.studies.grid.design import Design
from pgzoo.studies.grid.identity import comparable, env_digest, fingerprint, settings_of
from pgzoo.studies.grid.labels import LONGEST_LABEL, describe, env_label, printable

_FEWEST_POINTS, _MOST_POINTS, _LEAST_GAP, _INTERIM_EPISODES = 4, 10, 500, 3


@dataclass(frozen=True)
class Cell:
    """One way of training on one environment. Its runs differ only in their seed."""

    label: str
    env: str
    plan: Plan

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.plan)

    @cached_property
    def loaded(self) -> Loaded:
        return loaded_by(self.plan)

    @property
    def code(self) -> str:
        return fingerprint([self.loaded])

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint([comparable(self.settings), self.code])


@dataclass(frozen=True)
class Skipped:
    label: str
    env: str
    reason: str


@dataclass
class _Point:
    """A cell in the making."""

    label: str | None
    settings: Settings
    unused: dict[str, UnusedOption] = field(default_factory=dict)


class Grid:
    def __init__(self, design: Design, curves: bool = False) -> None:
        """With `curves`, runs are evaluated as they train."""
        self.cells: list[Cell] = []
        self.skipped: list[Skipped] = []
        self.notes: list[str] = []
        self._design = design
        self._envs: dict[str, list[object]] = {}
        points = [
            _Point(variant.get("label"), {k: v for k, v in variant.items() if k != "label"} | axes)
            for variant, axes in design.points()
        ]
        self._share_default_env(points)
        fitting = [(point, cell) for point in points if (cell := self._cell(point))]
        if not fitting:
            reasons = dict.fromkeys(f"{s.label} on {s.env}: {s.reason}" for s in self.skipped[:8])
            raise Refused("\n  ".join(["The grid is empty: no mix in it fits.", *reasons]))
        for name, error in fitting[0][0].unused.items():
            if all(name in point.unused for point, _ in fitting):
                raise error
        for (point, _), cell in zip(fitting, self._with_equal_budgets(fitting), strict=True):
            self._add(self._with_curve(point, cell) if curves else cell)

    def _request(self, point: _Point) -> Request:
        return self._design.request_for(point.settings, list(point.unused))

    def _share_default_env(self, points: list[_Point]) -> None:
        """Each recipe's own default would put a2c and ddpg on different environments."""
        unnamed = [point for point in points if self._request(point).get("env") is None]
        spaces = set()
        for point in unnamed:
            try:
                spaces.add(self._request(point).default_action_space())
            except Misfit:
                continue
        for point in unnamed:
            point.settings["env"] = DEFAULT_ENVS[min(spaces, default="discrete")]

    def _cell(self, point: _Point) -> Cell | None:
        while True:
            request = self._request(point)
            try:
                plan = make_plan(request)
            except UnusedOption as error:  # it is meant for the cells whose parts read it
                point.unused[error.name] = error
            except Misfit as error:
                env = request.get("env")
                env = printable(getattr(env, "__name__", env))
                self.skipped.append(Skipped(self._label(point), env, printable(error)))
                return None
            else:
                return Cell(self._label(point, plan.algo), self._env(plan), plan)

    def _label(self, point: _Point, chosen: str = "") -> str:
        request = self._request(point)
        options = request.registry.options()
        words = [
            dashed(str(request.get("algo", chosen))) if point.label is None else str(point.label)
        ]
        for name, value in point.settings.items():
            shown = point.label is None or name in self._design.axes
            if name == "algo":
                words += [dashed(str(value))] if shown and point.label is not None else []
            elif shown and name not in (
                "env",
                "env_args",
                "eval_env",
                "eval_env_args",
                *point.unused,
            ):
                if name in options and isinstance(value, str) and options[name].type is tuple:
                    value = options[name].parse(value)
                words.append(describe(name, getattr(value, "__name__", value)))
        return printable(" ".join(words))[:LONGEST_LABEL]

    def _env(self, plan: Plan) -> str:
        """Two factories, or two files, may have one name."""
        name = env_label(plan.env.name, settings_of(plan))
        namesakes = self._envs.setdefault(name, [])
        source = env_digest(plan)
        if source not in namesakes:
            namesakes.append(source)
        return f"{name} #{namesakes.index(source) + 1}".removesuffix(" #1")

    def _with_equal_budgets(self, fitting: list[tuple[_Point, Cell]]) -> list[Cell]:
        """Where no budget was named, each environment's cells get the largest of their defaults."""
        defaults: dict[str, set[int]] = {}
        for point, cell in fitting:
            if self._request(point).get("steps") is None:
                defaults.setdefault(cell.env, set()).add(cell.plan.options["steps"])
        self.notes += [
            f"On {env} every cell gets {max(budgets):,} steps, the largest of their defaults. "
            "--steps sets another budget."
            for env, budgets in defaults.items()
            if len(budgets) > 1
        ]
        cells = []
        for point, cell in fitting:
            if self._request(point).get("steps") is None and len(defaults[cell.env]) > 1:
                point.settings["steps"] = max(defaults[cell.env])
                cell = Cell(cell.label, cell.env, make_plan(self._request(point)))
            cells.append(cell)
        return cells

    def _with_curve(self, point: _Point, cell: Cell) -> Cell:
        plan, options = cell.plan, cell.plan.options
        is_open = "eval_every" in plan.derived and not options["eval_every"]
        if plan.exclusive or not (is_open and options["eval_episodes"]):
            return cell
        points = min(max(options["steps"] // _LEAST_GAP, _FEWEST_POINTS), _MOST_POINTS)
        episodes = options["interim_episodes"] or min(options["eval_episodes"], _INTERIM_EPISODES)
        changes = {"eval_every": -(-options["steps"] // points), "interim_episodes": episodes}
        if options["envs"] == 1 and "envs" not in plan.derived:
            try:  # nothing has yet asked whether the simulator allows a second instance
                make_plan(self._design.request_for(point.settings | changes, list(point.unused)))
            except Misfit:
                return cell
        return Cell(cell.label, cell.env, plan.with_options(**changes))

    def _add(self, cell: Cell) -> None:
        own = cell.fingerprint  # of the files as they are now
        for other in self.cells:
            if other.fingerprint == own:
                if other.label != cell.label:
                    reason = f"It has the same settings as {other.label}."
                    self.skipped.append(Skipped(cell.label, cell.env, reason))
                return
            if (other.label, other.env) == (cell.label, cell.env):
                raise Refused(
                    f"Two cells would be called '{cell.label}'. Make each a variant with a label."
                )
        self.cells.append(cell)
