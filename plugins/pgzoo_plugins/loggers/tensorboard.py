from typing import Any

from pgzoo import Event, Finished, Metrics, Started, require_extra


class TensorBoard:
    def __init__(self) -> None:
        require_extra("tensorboard", "--logger tensorboard", "tensorboard")
        self.writer: Any = None

    def __call__(self, event: Event) -> None:
        match event:
            case Started(run_dir=run_dir, steps=steps):
                from torch.utils.tensorboard import SummaryWriter

                # A killed run may have logged past its checkpoint. Those points are hidden.
                self.writer = SummaryWriter(str(run_dir / "tensorboard"), purge_step=steps + 1)
            case Metrics(row):
                for name, value in row.items():
                    if value is not None and name != "steps":
                        self.writer.add_scalar(name, value, row["steps"])
            case Finished(result) if result.eval_return is not None:
                self.writer.add_scalar("eval_return", result.eval_return, result.steps)

    def close(self) -> None:
        if self.writer is not None:
            self.writer.close()
