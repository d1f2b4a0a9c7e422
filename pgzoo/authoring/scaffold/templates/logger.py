import csv
from pathlib import Path

import pgzoo


class LongCsv:
    """Appends each metric to a CSV file in the run's folder, one value to a line."""

    def __init__(self, csv_name: str) -> None:
        self.path = Path(csv_name)

    def __call__(self, event: pgzoo.Event) -> None:
        if isinstance(event, pgzoo.Started):
            self.path = event.run_dir / self.path
        elif isinstance(event, pgzoo.Metrics):
            with self.path.open("a", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(
                    (event.row["steps"], *item) for item in event.row.items()
                )

    def close(self) -> None:
        """Called at the end of the run, however it ends."""
