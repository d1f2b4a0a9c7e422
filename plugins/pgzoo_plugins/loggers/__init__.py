from pgzoo import PartSpec, hookimpl


@hookimpl
def pgzoo_loggers() -> list[PartSpec]:
    return [
        PartSpec(
            "tensorboard",
            "Writes the metrics as TensorBoard events in the run's folder",
            f"{__name__}.tensorboard:TensorBoard",
        )
    ]
