from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo_plugins import references


@hookimpl
def pgzoo_target_syncs() -> list[PartSpec]:
    return [
        PartSpec(
            "hard",
            "Copies the online network at intervals",
            f"{__name__}.hard:HardSync",
            options=[
                Option(
                    "sync_every", int, 100, "Updates between copies.", at_least=1, search=(10, 1000)
                )
            ],
            requires=[tags.BOOTSTRAP],
            reference=references.DQN,
        ),
        PartSpec(
            "soft",
            "Moves a little towards the online network at every update",
            f"{__name__}.soft:SoftSync",
            options=[
                Option(
                    "tau",
                    float,
                    0.01,
                    "Share of the way to move.",
                    above=0,
                    at_most=1,
                    search=(1e-3, 0.1),
                )
            ],
            requires=[tags.BOOTSTRAP],
            reference=references.DDPG,
        ),
        PartSpec(
            "none",
            "No target network: bootstraps from the online one",
            f"{__name__}.none:NoSync",
            default=True,
        ),
    ]
