import copy

import pytest
import torch
from torch import nn

from pgzoo import WeightLayout
from pgzoo.compiler import layers
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.optimizer import Optimizer
from tests.helpers import plan_for

OPTIONS = {"adamw": {"adam_beta1": 0.5, "adam_beta2": 0.9, "weight_decay": 0.2}}
REFERENCES = {
    "adam": torch.optim.Adam,
    "rmsprop": lambda groups, **more: torch.optim.RMSprop(groups, alpha=0.99, eps=1e-5, **more),
    "adamw": lambda groups, **_: torch.optim.AdamW(groups, betas=(0.5, 0.9), weight_decay=0.2),
    "sgd": torch.optim.SGD,
}


@pytest.mark.parametrize("rule", REFERENCES)
@pytest.mark.parametrize(("clip", "decay"), [(0, 0), (0.1, 0), (0, 0.1)])
def test_steps_match_torch_optim(rule, clip, decay):
    ours = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
    theirs, rates = copy.deepcopy(ours), {0: 0.01, 2: 0.03}
    optimizer = Optimizer(
        {ours[i]: 2 * rate for i, rate in rates.items()},
        make_rule=Assembly(plan_for(optimizer=rule, **OPTIONS.get(rule, {}))).make_rule,
        max_grad_norm=clip,
        schedule=torch.tensor(0.5),
        weight_decay=decay * (rule != "adamw"),
    )
    groups = [{"params": theirs[i].parameters(), "lr": rate} for i, rate in rates.items()]
    reference = REFERENCES[rule](groups, weight_decay=decay)
    for batch in torch.randn(6, 8, 3):
        optimizer.minimize(ours(batch).square().mean())
        reference.zero_grad()
        theirs(batch).square().mean().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), clip or torch.inf)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 0.03)])
def test_wide_layers_match_torch_with_their_gradients(precision, tolerance):
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((64, 256), (192, 256), (192,))]

    def outputs(linear, tanh):
        output = tanh(linear(*inputs) / 16)
        return output, *torch.autograd.grad(output.square().sum(), inputs)

    with layers.precision(precision):
        ours = outputs(layers.linear, layers.tanh)
    torch.testing.assert_close(
        ours, outputs(nn.functional.linear, torch.tanh), atol=tolerance, rtol=0
    )


@pytest.mark.parametrize("in_worker", [False, True])
def test_optimizers_that_share_weights_all_train_them(in_worker):
    ours = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 4), nn.Linear(4, 1))
    theirs, shares, optimizers = copy.deepcopy(ours), ([0, 1], [2, 1], [1], [0, 1, 2]), []
    make = {
        "make_rule": Assembly(plan_for()).make_rule,
        "max_grad_norm": 0,
        "schedule": torch.ones(()),
    }
    for share in shares:
        optimizers.append(Optimizer({ours[i]: 0.01 for i in share}, earlier=optimizers, **make))
    for optimizer in optimizers if in_worker else ():
        optimizer.own, optimizer.shared = optimizer.own.clone(), True
    references = [
        torch.optim.Adam([p for i in s for p in theirs[i].parameters()], 0.01) for s in shares
    ]
    for batch in torch.randn(3, 8, 3):
        for optimizer, reference in zip(optimizers, references, strict=True):
            optimizer.minimize(ours(batch).square().mean())
            theirs.zero_grad()
            theirs(batch).square().mean().backward()
            reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_muon_evens_out_a_matrixs_directions_and_leaves_the_rest_to_adam():
    layout = WeightLayout(map(torch.Size, [(40, 20), (20,), (2, 40)]))
    gradient = torch.randn(layout.size) * torch.linspace(0.1, 10, layout.size)
    step = Assembly(plan_for(optimizer="muon")).make_rule(layout)(
        gradient, torch.zeros(layout.size)
    )
    matrix, given = layout.split(step)[0] / (0.2 * 40**0.5), layout.split(gradient)[0]
    left, _, right = torch.linalg.svd(given, full_matrices=False)
    sizes = left.T @ matrix @ right.T
    torch.testing.assert_close(sizes, sizes.diag().diag(), atol=1e-4, rtol=0)
    assert ((sizes.diag() > 0.65) & (sizes.diag() < 1.2)).all()
    torch.testing.assert_close(step[800:], gradient[800:].sign())
