"""Builds a plan's parts, handing each the options and services that its parameters name."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import nn

from pgzoo.base.errors import Refused, blame
from pgzoo.base.names import dashed, keyword, suggest
from pgzoo.base.run_options import RUN_OPTIONS
from pgzoo.base.signatures import signature_of
from pgzoo.base.specs import PartSpec
from pgzoo.learning.annealing import Annealing
from pgzoo.parts.kinds import Baseline, Feed, Policy, Updater, UpdateRule, WeightLayout
from pgzoo.parts.targets import TargetSync
from pgzoo.planning.plan import Plan

# Parts of the other kinds are anything that can be called.
_BASES: dict[str, type] = {
    "policy": Policy,
    "updater": Updater,
    "target-sync": TargetSync,
    "baseline": Baseline,
    "feed": Feed,
}


class Assembly:
    def __init__(self, plan: Plan, built: Mapping[str, Any] | None = None, **services: Any) -> None:
        """`built` holds a learner's parts, so that those built here get the live ones."""
        self._plan = plan
        self._services = {
            "plan": plan,
            "observations": plan.spaces.visible,
            "actions": plan.spaces.actions,
            **services,
        }
        self.critics: list[nn.Module] = []
        """The networks that judge the policy. They are listed only where the plan needs them."""
        self.built: dict[str, Any] = dict(built or {})
        self.built.setdefault("annealing", Annealing(plan.options))

    def part(self, kind: str, base: type = object) -> Any:
        """The plan's part of this kind, built at the first request."""
        if kind not in self.built:
            spec = self._plan.parts[kind]
            part = self.built[kind] = self.build(spec)
            if not isinstance(part, base := _BASES.get(kind, base)):
                raise Refused(f"The {spec.full_name} must subclass pgzoo.{base.__name__}.")
        return self.built[kind]

    def make_rule(self, layout: WeightLayout) -> UpdateRule:
        rule: UpdateRule = self.build(self._plan.parts["optimizer"], layout=layout)
        return rule

    def build(self, spec: PartSpec, **services: Any) -> Any:
        with blame(Refused, f"Could not build the {spec.full_name}"):
            factory = spec.load()
            arguments = self._arguments(spec, factory, services)
            return (
                factory(**arguments) if inspect.isclass(factory) else partial(factory, **arguments)
            )

    def _arguments(
        self, spec: PartSpec, factory: Callable[..., Any], services: dict[str, Any]
    ) -> Mapping[str, Any]:
        options = [option.name for option in (*RUN_OPTIONS, *spec.options)]
        settings = self._plan.options | self.built["annealing"].values()
        values = self._services | services | {k: v for k, v in settings.items() if k in options}
        values |= {"optimizer": self._plan.parts["optimizer"].name}
        if spec.kind == "network" and not inspect.isclass(factory):
            values |= {"role": "critic"}
        kinds = [keyword(kind) for kind in ("policy", "network", *spec.uses) if kind != spec.kind]
        kinds += map(keyword, self.built)
        arguments = {}
        for name, parameter in signature_of(factory).parameters.items():
            filled = parameter.kind is parameter.KEYWORD_ONLY or (
                inspect.isclass(factory) and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            )
            if filled and name in values:
                arguments[name] = values[name]
            elif filled and name in kinds:
                arguments[name] = self.part(dashed(name))
                if name == "network":
                    role = "policy" if spec.kind == "policy" else "critic"
                    arguments[name] = _in_role(arguments[name], role)
                    judges = spec.kind in ("baseline", "updater")
                    if judges and (self._plan.is_warm or self._plan.spaces.private):
                        arguments[name] = self._for_critics(arguments[name])
            elif filled and parameter.default is parameter.empty:
                raise Refused(
                    f"The {spec.full_name} takes '{name}', which is none of "
                    f"its options, the run's options, a service or a part that it uses."
                    f"{suggest(name, [*values, *kinds])}"
                )
        return arguments

    def _for_critics(self, network: Any) -> Any:
        """Their features end with those that the policy is not shown."""
        private = self._plan.spaces.observations.size - self._plan.spaces.visible.size

        def build(outputs: int, extra_inputs: int = 0, gain: float = 1.0) -> nn.Module:
            self.critics.append(network(outputs, extra_inputs + private, gain))
            return self.critics[-1]

        vars(build).update(trunk=getattr(network, "trunk", None))
        return build


def _in_role(network: Any, role: str) -> Any:
    call = network.forward if isinstance(network, nn.Module) else network
    if "role" not in signature_of(call).parameters:
        return network
    told = partial(network, role=role)
    vars(told).update(trunk=getattr(network, "trunk", None))
    return told
