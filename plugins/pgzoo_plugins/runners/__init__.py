from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo_plugins import references


@hookimpl
def pgzoo_runners() -> list[PartSpec]:
    return [
        PartSpec(
            "sync",
            "One loop in this process; the same seed gives the same weights",
            f"{__name__}.sync:SyncRunner",
            provides=[tags.ONE_LEARNER],
            default=True,
        ),
        PartSpec(
            "async",
            "Worker processes that update shared weights without locks",
            f"{__name__}.asynchronous:AsyncRunner",
            options=[
                Option("workers", int, 2, "Worker processes.", at_least=1, at_most=256),
                Option(
                    "worker_timeout",
                    float,
                    60.0,
                    "Seconds without a step after which a worker counts as stalled.",
                    above=0,
                ),
            ],
            provides=[tags.WORKER_PROCESSES],
            processes="workers",
            reference=references.A3C,
        ),
        PartSpec(
            "distributed",
            "Ranks under torchrun, which average their gradients at every update",
            f"{__name__}.distributed:DistributedRunner",
            options=[
                Option("ranks", int, None, "Ranks that torchrun must have started.", at_least=1),
                Option(
                    "rank_timeout",
                    float,
                    300.0,
                    "Seconds for which a rank waits for the others.",
                    above=0,
                    at_most=1e6,
                ),
            ],
            provides=[tags.LOCKSTEP],
        ),
    ]
