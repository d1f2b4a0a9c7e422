from typing import Any

from pgzoo import Job, Report, Runner, Trainer

_SECONDS_BETWEEN_REPORTS = 0.1


class SyncRunner(Runner):
    trainer: Trainer

    def __init__(self, stop_at: float | None) -> None:
        # Reporting each episode as it ends makes the stopping point independent of the clock.
        self.report_each_episode = stop_at is not None

    def start(self, job: Job, states: list[Any] | None) -> list[str]:
        self.trainer = Trainer(job)
        return self.trainer.load_state_dict(states[0]) if states else []

    def advance(self, until: int) -> Report:
        return self.trainer.advance(_SECONDS_BETWEEN_REPORTS, until, self.report_each_episode)

    def metrics(self) -> dict[str, float]:
        return self.trainer.metrics()

    def pause(self) -> Report:
        return self.trainer.report()

    def states(self) -> list[Any]:
        return [self.trainer.state_dict()]

    def close(self) -> None:
        if hasattr(self, "trainer"):
            self.trainer.close()
