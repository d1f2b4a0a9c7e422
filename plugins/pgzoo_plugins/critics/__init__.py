from pgzoo import Option, PartSpec, hookimpl
from pgzoo_plugins import references

# fmt: off
SMALL_ERROR = Option("small_error", float, 0.01,
                     "A TD error below this, in scaled rewards, counts as small.", above=0)
QUANTILE_OPTIONS = [
    Option("quantiles", int, 10, "Quantiles of the return that each critic gives.",
           at_least=2, at_most=200),
    Option("quantile_drop", float, 0.1, "Share of all quantiles, from the top, that targets drop.",
           at_least=0, below=1, search=(0, 0.25)),
    SMALL_ERROR,
]
# fmt: on


@hookimpl
def pgzoo_critics() -> list[PartSpec]:
    return [
        PartSpec(
            "scalar",
            "One value from each critic, fitted by least squares; the least is believed",
            f"{__name__}.scalar:scalar",
            default=True,
        ),
        PartSpec(
            "huber",
            "The same under Huber's loss, which large errors sway less",
            f"{__name__}.scalar:huber",
            options=[SMALL_ERROR],
            reference=references.LAP,
        ),
        PartSpec(
            "quantile",
            "The return's whole distribution, as quantiles, with its top cut off in targets",
            f"{__name__}.quantile:quantile",
            options=QUANTILE_OPTIONS,
            reference=references.TQC,
        ),
    ]
