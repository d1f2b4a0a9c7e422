"""torch's train and eval modes. Modules rest in eval mode, and leave it only for an update."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def evaluating(module: nn.Module | None) -> Iterator[None]:
    """Within an update: turn dropout off, and leave batch normalisation's statistics alone."""
    training = [each for each in module.modules() if each.training] if module is not None else []
    _set_training(training, False)
    try:
        yield
    finally:
        _set_training(training, True)


class LearningModes:
    """Keeps the mode that each module was built in, and puts them all to rest."""

    never_changes = True

    def __init__(self, root: nn.Module) -> None:
        self._all = list(root.modules())
        self._training = [module for module in self._all if module.training]
        root.eval()

    @contextmanager
    def on(self, samples: int) -> Iterator[None]:
        """A single sample has no batch statistics, and so is learned from in eval mode."""
        _set_training(self._training, samples > 1)
        try:
            yield
        finally:
            _set_training(self._all, False)


def _set_training(modules: list[nn.Module], training: bool) -> None:
    for module in modules:
        vars(module)["training"] = training  # `Module.train` takes twenty times as long
