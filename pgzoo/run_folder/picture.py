"""A run's learning curve as an image, for notebooks."""

from pathlib import Path

from pgzoo.base.canvas import drawing, image_of, in_steps, panels, short
from pgzoo.run_folder.series import EVALUATION, TRAINING, Series, read_series


def picture_of(run: Path, title: str, steps: int, score: float | None) -> bytes:
    series = read_series(run)
    training, greedy = (series.get(key, Series()) for key in (TRAINING, EVALUATION))
    if score is not None and steps not in greedy.steps:
        greedy = Series([*greedy.steps, steps], [*greedy.values, score])
    with drawing():
        figure, (axes,) = panels(1, 3)
        axes.plot(training.steps, training.values, label="Training return")
        axes.plot(greedy.steps, greedy.values, "o--", label="Greedy return")
        axes.set(title=short(title, 60), xlabel="Steps")
        in_steps(axes)
        axes.legend()
        return image_of(figure, "png")
