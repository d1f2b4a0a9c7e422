from pgzoo import PartSpec, hookimpl


@hookimpl
def pgzoo_env_families() -> list[PartSpec]:
    return [
        PartSpec(
            "atari",
            "Atari games, with the usual preprocessing",
            f"{__name__}.atari:Atari",
            ids=["ALE/*", "*NoFrameskip*", "ale_py*"],
        )
    ]
