import copy

import pytest
import torch
from torch import nn

from pgzoo.compiler import layers
from pgzoo.learning.optimizer import Optimizer

REFERENCES = {
    "adam": torch.optim.Adam,
    "rmsprop": lambda groups, **more: torch.optim.RMSprop(groups, alpha=0.99, eps=1e-5, **more),
    "sgd": torch.optim.SGD,
}


@pytest.mark.parametrize("rule", REFERENCES)
@pytest.mark.parametrize(("clip", "decay"), [(0, 0), (0.1, 0), (0, 0.1)])
def test_steps_match_torch_optim(rule, clip, decay):
    ours = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
    theirs, rates = copy.deepcopy(ours), {0: 0.01, 2: 0.03}
    optimizer = Optimizer(
        {ours[i]: 2 * rate for i, rate in rates.items()},
        rule=rule,
        max_grad_norm=clip,
        schedule=torch.tensor(0.5),
        weight_decay=decay,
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
