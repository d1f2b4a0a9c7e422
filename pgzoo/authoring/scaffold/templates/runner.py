from typing import Any

import pgzoo


class TakingTurns(pgzoo.Runner):
    """Several trainers share one learner and update it in turn: A3C with a repeatable order."""

    def __init__(self, turns: int) -> None:
        self.count = turns
        self.trainers: list[pgzoo.Trainer] = []

    def start(self, job: pgzoo.Job, states: list[Any] | None) -> list[str]:
        self.trainers += (pgzoo.Trainer(job, index, self.count) for index in range(self.count))
        self.latest = self.trainers[0]
        saved = zip(self.trainers, states or [], strict=False)
        return [reason for trainer, state in saved for reason in trainer.load_state_dict(state)]

    def advance(self, until: int) -> pgzoo.Report:
        waiting = [trainer for trainer in self.trainers if not trainer.done]
        self.latest = min(waiting, key=lambda trainer: trainer.collector.steps)
        episodes = self.latest.advance(seconds=0).episodes
        totals = self.pause()
        return pgzoo.Report(totals.steps, totals.updates, episodes)

    def metrics(self) -> dict[str, float]:
        return self.latest.metrics()

    def pause(self) -> pgzoo.Report:
        steps = sum(trainer.collector.steps for trainer in self.trainers)
        return pgzoo.Report(steps, sum(trainer.updates for trainer in self.trainers))

    def states(self) -> list[Any]:
        return [trainer.state_dict() for trainer in self.trainers]

    def close(self) -> None:
        for trainer in self.trainers:
            trainer.close()
