"""Shows why a part helps: the variance and the bias that it gives the policy gradient."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType

from pgzoo import tags
from pgzoo.base.errors import Refused
from pgzoo.base.names import flag, user_path
from pgzoo.base.options import Option
from pgzoo.display.text import Printable
from pgzoo.planning.config import CODE_SETTINGS, normalise
from pgzoo.planning.plan import Plan
from pgzoo.planning.request import Layer
from pgzoo.studies.execution.progress import metering
from pgzoo.studies.gradients import moments
from pgzoo.studies.gradients.moments import Estimate
from pgzoo.studies.grid.cells import Cell, Grid, Skipped
from pgzoo.studies.grid.design import Design
from pgzoo.studies.grid.folder import default_path
from pgzoo.studies.grid.labels import describe
from pgzoo.studies.report.outputs import require_output_folder, write_outputs

if TYPE_CHECKING:
    from pgzoo.learning.learner import Learner

MOST_ESTIMATORS = 60
_KINDS = ("advantage", "baseline")
_FEWEST, _MOST = 2 * moments.BLOCKS, 1_000_000
_SIZES = (
    Option("episodes", int, 8, "Episodes in a batch.", at_least=1, at_most=1000),
    Option("batches", int, 200, "Batches for each estimator.", at_least=_FEWEST, at_most=_MOST),
    Option("reference_batches", int, 1000, "For the reference.", at_least=_FEWEST, at_most=_MOST),
    Option("fit_updates", int, 300, "Updates that fit each baseline.", at_least=0, at_most=_MOST),
)


@dataclass(frozen=True)
class GradientRow:
    label: str
    advantage: str
    baseline: str
    variance: Estimate
    bias: Estimate
    """In the gradient's own units. Divide by `Gradients.length` for a share."""
    cosine: Estimate


@dataclass
class Gradients(Printable):
    """`print` shows it as a table."""

    env: str
    rows: list[GradientRow]
    length: Estimate
    """Of the reference gradient."""
    episodes: int
    """In a batch."""
    batches: int
    reference_batches: int
    skipped: list[Skipped]
    folder: Path
    notes: list[str] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        def flat(values: dict[str, Any]) -> dict[str, Any]:
            result = {}
            for name, value in values.items():
                result[name] = value
                if isinstance(value, Estimate):
                    result.update(zip((name, f"{name}_low", f"{name}_high"), value, strict=True))
            return result

        return flat(asdict(self)) | {"rows": [flat(vars(row)) for row in self.rows]}

    def __rich_console__(self, *_: object) -> Iterator[RenderableType]:
        from pgzoo.studies.gradients.views import show_gradients

        return show_gradients(self)


def gradients(
    run: str | Path | None = None,
    *,
    checkpoint: str = "latest",
    out: str | Path | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Gradients:
    """Measure each advantage × baseline at one policy: a saved `run`'s, or a fresh one.

    Every flag of `pgzoo gradients` is a keyword. By default all installed estimators are measured.
    """
    settings = {key: value for key, value in normalise(settings).items() if value is not None}
    trained, stored = (None, None) if run is None else _open(run, checkpoint, settings)
    design = Design(settings, own=[option.name for option in _SIZES], file=stored)
    episodes, batches, reference_batches, updates = (design.own_value(option) for option in _SIZES)
    grid = _estimators(design)
    cells = [replace(cell, label=_label(cell, design)) for cell in grid.cells]
    if len(cells) > MOST_ESTIMATORS:
        raise Refused(f"These are {len(cells)} estimators, and the limit is {MOST_ESTIMATORS}.")
    origin = cells[0].plan.env.name if run is None else Path(run).resolve().name
    folder = default_path("gradients", origin) if out is None else user_path(out)
    require_output_folder(folder)

    from pgzoo.studies.gradients.measuring import Sizes, measure
    from pgzoo.studies.gradients.views import gradient_files

    sizes = Sizes(episodes, batches, reference_batches, updates)
    with metering(progress, batches + reference_batches, "batches") as meter:
        measured = measure(cells, trained, sizes, meter)
    reference = measured.reference.moments()
    rows = []
    for cell, sums in zip(cells, measured.estimates, strict=True):
        own, names = sums.moments(), [cell.plan.part_names[kind] for kind in _KINDS]
        figures = (
            moments.variance(own),
            moments.bias(own, reference),
            moments.cosine(own, reference),
        )
        rows.append(GradientRow(cell.label, names[0], names[1], *figures))
    length = moments.length(reference)
    result = Gradients(
        cells[0].env,
        rows,
        length,
        episodes,
        batches,
        reference_batches,
        grid.skipped,
        folder,
    )
    if length.low < length.value / 2 or not length.value:
        result.notes.append(
            "The reference gradient is lost in its own noise, which is usual near an optimum, "
            "so bias and cosine say little. Raise --reference-batches."
        )
    if measured.truncated:
        result.notes.append(
            "Some episodes met the time limit. The reference stops there, so an estimator that "
            "bootstraps past it shows that as bias."
        )
    write_outputs(folder, gradient_files(result))
    return result


def _open(
    run: str | Path, checkpoint: str, settings: dict[str, Any]
) -> tuple[tuple[Plan, Learner], Layer]:
    """The run's plan and learner, and its settings, once any code in them has been named again."""
    from pgzoo.run_folder.reader import SavedRun
    from pgzoo.training.loading import load_learner

    saved = SavedRun(run, "gradients")
    plan = saved.plan({key: settings.get(key) for key in (*CODE_SETTINGS, "env_args")})
    if not plan.provides(tags.STOCHASTIC_POLICY):
        raise Refused(f"Advantages weigh a stochastic policy's actions, and '{run}' has none.")
    of_policy = [option.name for k in ("policy", "network") for option in plan.parts[k].options]
    for name in ("algo", "config", "policy", "network", "scale_observations", *of_policy):
        if name in settings:
            raise Refused(f"The run decides the policy, so {flag(name)} cannot go with it.")
    stored = {k: v for k, v in saved.config.settings.items() if k not in ("plugins", "episodes")}
    return (plan, load_learner(saved, plan, checkpoint)), Layer(stored, saved.config.origin)


def _estimators(design: Design) -> Grid:
    """Each advantage with each baseline, on whole episodes."""
    request = design.request
    registry, direct = request.registry, request.direct.settings
    varied = {o.name for kind in _KINDS for part in registry.parts(kind) for o in part.options}
    for name in (*design.axes, *(name for variant in design.variants for name in variant)):
        if name not in (*varied, *_KINDS, "label"):
            raise Refused(
                f"Only advantages, baselines and their options can vary, not {flag(name)}."
            )
    whole = [part.name for part in registry.parts("feed") if tags.WHOLE_EPISODES in part.provides]
    if "feed" in direct and registry.part("feed", direct["feed"]).name not in whole:
        raise Refused("Gradients are measured on whole episodes. Drop --feed.")
    direct.setdefault("feed", whole[0])
    plainest = next(r.name for r in registry.recipes() if r.parts.get("feed") in whole)
    direct.setdefault("algo", request.get("algo", plainest))
    if "advantage" not in (mix := request.mix(())).parts():
        raise Refused(f"Gradients compare advantage estimators, and {mix.recipe.name} uses none.")
    named = {*direct, *design.axes, *(name for variant in design.variants for name in variant)}
    # All estimators see the same batches, whose episodes start independently.
    usable = [part for part in registry.parts() if tags.SHARED_STARTS not in part.provides]
    everything = {k: [p.name for p in usable if p.kind == k] for k in _KINDS if k not in named}
    design.axes = everything | design.axes
    grid = Grid(design)
    if any(cell.plan.provides(tags.SHARED_STARTS) for cell in grid.cells):
        raise Refused(f"Gradients are not measured on {tags.SHARED_STARTS}. Drop that baseline.")
    if everything:  # nobody asked for the pairs that do not fit
        grid.skipped = []
    grid.skipped = [replace(s, label=s.label.partition(" ")[2] or s.label) for s in grid.skipped]
    return grid


def _label(cell: Cell, design: Design) -> str:
    if any("label" in variant for variant in design.variants):
        return cell.label
    parts, options = cell.plan.part_names, cell.plan.options
    varied = [*design.axes, *(name for variant in design.variants for name in variant)]
    settings = [describe(name, options[name]) for name in dict.fromkeys(varied) if name in options]
    return " ".join([parts["advantage"], "+", parts["baseline"], *settings])
