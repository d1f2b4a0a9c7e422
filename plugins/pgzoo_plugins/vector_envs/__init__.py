from pgzoo import PartSpec, hookimpl


@hookimpl
def pgzoo_vector_envs() -> list[PartSpec]:
    return [
        PartSpec(
            "CartPole-v1",
            "Gymnasium's NumPy CartPole, which steps all carts at once",
            f"{__name__}.cartpole:CartPoleBatch",
        )
    ]
