from pgzoo import PartSpec, hookimpl, tags

_FORMS = {
    "CartPole-v0": "cartpole:CartPole",
    "CartPole-v1": "cartpole:CartPole",
    "Pendulum-v1": "pendulum:Pendulum",
    "Acrobot-v1": "acrobot:Acrobot",
    "MountainCar-v0": "mountain_car:MountainCar",
    "MountainCarContinuous-v0": "mountain_car:ContinuousMountainCar",
}


@hookimpl
def pgzoo_vector_envs() -> list[PartSpec]:
    return [
        PartSpec(
            name,
            "Gymnasium's equations as tensor code",
            f"{__name__}.{factory}",
            provides=[tags.TENSOR_FORM],
            ids=["gymnasium.envs.classic_control.*"],  # and no other class under the same id
        )
        for name, factory in _FORMS.items()
    ]
