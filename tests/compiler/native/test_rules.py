"""Every rule against torch, at each vector width."""

import math
from itertools import product

import pytest
import torch
from torch.nn import functional

from pgzoo.base.seeds import GlobalGenerators
from pgzoo.compiler.native.linking import Segment
from pgzoo.compiler.native.rules import pointwise
from tests.compiler.native.harness import WIDTHS, assert_as_torch, build, with_gradients

pytestmark = pytest.mark.parametrize("width", WIDTHS)

SIZES = [
    0.0,
    1e-42,
    1e-30,
    1e-8,
    1e-3,
    0.3,
    0.5,
    0.999,
    1,
    1.5,
    2.5,
    9,
    21,
    87,
    88.5,
    104,
    1e9,
    3e38,
]
EXTREMES = torch.tensor([*SIZES, math.inf, *(-x for x in SIZES), -math.inf, math.nan])
INTEGERS = [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8]
UNARY = [
    "neg",
    "abs",
    "sign",
    "sgn",
    "reciprocal",
    "rsqrt",
    "sqrt",
    "exp",
    "expm1",
    "log",
    "log1p",
    "tanh",
    "atanh",
    "sigmoid",
    "erf",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "asinh",
    "cosh",
    "round",
    "floor",
    "ceil",
    "trunc",
    "relu",
    "isnan",
    "logical_not",
]
BINARY = [
    "add",
    "sub",
    "rsub",
    "mul",
    "maximum",
    "minimum",
    "clamp_min",
    "clamp_max",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "logical_and",
    "logical_or",
    "logical_xor",
]
OF_FLOATS = ["div", "pow", "atan2"]
DIVISIONS = ["floor_divide", "remainder", "fmod"]
BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]
ACTIVATIONS = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "hardtanh": lambda x: functional.hardtanh(x, -0.5, 2),
    "leaky_relu": lambda x: functional.leaky_relu(x, 0.2),
    "softplus": lambda x: functional.softplus(x, 2, 5),
    "elu": lambda x: functional.elu(x, 0.7) + functional.selu(x) + functional.elu_(x.clone()),
    "silu": functional.silu,
    "gelu": lambda x: functional.gelu(x) + functional.gelu(x, approximate="tanh"),
}


def each_of(names):
    return lambda *tensors: [getattr(torch, name)(*tensors) for name in names]


def layouts(*shape):
    """Contiguous, with its axes reversed in memory, and with gaps."""
    backwards = torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))
    return torch.randn(shape), backwards, torch.randn(*shape, 3)[..., 1]


def test_every_pointwise_rule_is_tested_here(width):
    named = {*UNARY, *BINARY, *OF_FLOATS, *DIVISIONS, *BITWISE, *ACTIVATIONS}
    named |= {"addcmul", "addcdiv", "lerp", "clamp", "bitwise_not", "threshold"}
    rules = {*pointwise.ARITHMETIC, *pointwise.COMPARISONS, *pointwise.LOGIC}
    assert {name.removesuffix("_backward") for name in rules} == named


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_functions_of_one_float(width, dtype):
    x = torch.cat((EXTREMES, 4 * torch.randn(300), torch.rand(100))).to(dtype)
    assert_as_torch(each_of(UNARY), x, width=width, rtol=2e-6, atol=1e-44)


def test_functions_of_two_floats(width):
    x = torch.cat((EXTREMES, torch.randn(8)))
    assert_as_torch(each_of(BINARY + OF_FLOATS), x[:, None], x, width=width, atol=1e-44)
    assert_as_torch(each_of(DIVISIONS[1:]), torch.randn(37, 1), torch.randn(5), width=width)
    powers = (0, 1, 2, 3, 0.5, -0.5, -1, -2, 1.7)
    assert_as_torch(lambda x: [2**x, *(x**p for p in powers)], torch.randn(37), width=width)


def test_functions_of_three_floats(width):
    def several(a, b, c):
        return [
            *(a.addcmul(b, c, value=-0.3), a.addcdiv(b, c), a.add(b, alpha=2.5), 1 - a),
            *(a.lerp(b, c), a.lerp(b, 0.01), a.lerp(b, 1), a.clamp(b, c), a.clamp(-1, 0.5)),
            *(a.clamp(max=b), torch.where(a > 0, b, c), a.masked_fill(b < c, -1e9)),
        ]

    assert_as_torch(several, *layouts(7, 19), width=width)
    assert_as_torch(lambda a, b: a.clamp(b, b.abs()), EXTREMES[:, None], EXTREMES, width=width)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact(width, dtype):
    limits = torch.iinfo(dtype)
    ends = torch.tensor([limits.min + 1, limits.max, limits.max - 1])
    x = torch.cat((ends, torch.arange(-9, 10))).to(dtype)
    exactly = {"width": width, "rtol": 0, "atol": 0}
    assert_as_torch(each_of(BINARY + BITWISE + DIVISIONS), x[:, None], x[x != 0], **exactly)
    assert_as_torch(each_of(["neg", "abs", "sign", "bitwise_not", "logical_not"]), x, **exactly)
    assert_as_torch(lambda x: [x.sum(), x.max(), x.argmin(), x * x, x + 3, x < 2.5], x, **exactly)


def test_booleans_and_casts_are_exact(width):
    flags = torch.rand(21) < 0.5
    names = ["add", "mul", "eq", "lt", "ge", "maximum", "logical_xor", *BITWISE]
    assert_as_torch(each_of(names), flags[:, None], flags, width=width)
    assert_as_torch(lambda x: [~x, x.sum(), x.any(), x.all(), 0.5 * x], flags, width=width)
    dtypes = [*INTEGERS, torch.bool, torch.float32, torch.float64]
    inputs = [(127 * torch.rand(21) * flags).to(dtype) for dtype in dtypes]
    assert_as_torch(lambda *all: [x.to(d) for x in all for d in dtypes], *inputs, width=width)


def test_mixed_dtypes_are_promoted_as_in_torch(width):
    def mixed(single, double, whole):
        return single + double, whole / 2, whole * single, single.mul_(double), whole > single

    inputs = torch.randn(9), torch.randn(9).double() + 1e-9, torch.arange(9)
    assert_as_torch(mixed, *inputs, width=width, rtol=0, atol=0)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_and_their_gradients(width, name):
    x = torch.cat((3 * torch.randn(70), torch.tensor([0, 30, -30, 200, -200, math.nan])))
    x = x[:-1] if name == "hardtanh" else x  # torch's own answer for NaN depends on its place
    assert_as_torch(with_gradients(ACTIVATIONS[name]), torch.randn(99), x, width=width, atol=1e-5)


@pytest.mark.parametrize("shape", [(1,), (37,), (5, 2), (19, 7), (3, 70), (4, 1, 9, 3), (0, 5)])
def test_reductions(width, shape):
    def along_each(x):
        dims = range(x.dim()) if x.numel() else [1]
        names = ["sum", "mean", "prod", "amax", "amin", "argmax", "argmin", "max", "logsumexp"]
        results = [getattr(torch, name)(x, dim) for name in names for dim in dims]
        return results, x.sum(), x.sum((0, -1)[: x.dim()]), (x > 0).any(0), x.norm(), x.norm(1, -1)

    for x in layouts(*shape)[:: 1 if len(shape) == 2 else 3]:
        assert_as_torch(along_each, x, width=width, atol=1e-5)


def test_extremes_meet_nan_and_ties(width):
    x = torch.randint(3, (9, 23)).float()
    x[1, 20], x[2], x[3, 1] = math.nan, -math.inf, math.inf

    def extremes(x):
        return [(y.max(1), y.min(0), y.argmax(-1), y.min(), y.softmax(1)) for y in (x, x[:, :3])]

    assert_as_torch(extremes, x, width=width)


def test_variance_far_from_zero(width):
    def spreads(x):
        return x.var(), x.std(0), x.var(1, correction=0, keepdim=True)

    assert_as_torch(spreads, 1e4 + torch.randn(11, 37), width=width, rtol=1e-3)


@pytest.mark.parametrize("rows", [1, 2, 7, 33])
def test_products(width, rows):
    for depth, columns in ((1, 5), (3, 1), (3, 70), (17, 2), (40, 17), (35, 64), (0, 3)):
        inputs = [*layouts(rows, depth), *layouts(depth, columns)[:2], torch.randn(columns)]

        def products(*tensors):
            pairs = list(product(tensors[:3], tensors[3:5]))
            (left, right), bias = pairs[1], tensors[5]
            fused = torch.addmm(bias, left, right).relu()
            return [a @ b for a, b in pairs], fused, left @ right[:, 0], bias @ bias

        assert_as_torch(products, *inputs, width=width, atol=2e-5)
    assert_as_torch(torch.bmm, torch.randn(3, rows, 9), torch.randn(3, 9, 5), width=width)


@pytest.mark.parametrize("shape", [(1, 1), (3, 19), (21, 5), (2, 7, 9)])
def test_sorting_keeps_ties_in_order_and_nan_last(shape, width):
    x = torch.randn(shape).round()
    x[x == 2], x[x == -2] = torch.nan, -torch.inf

    def sorts(x):
        ways = [(dim, down) for dim in range(x.dim()) for down in (False, True)]
        return [x.sort(dim=d, descending=down, stable=True) for d, down in ways], x.sort(0).values

    assert_as_torch(sorts, x, width=width)


def batch_norm(x, weight, bias):
    mean, variance = torch.zeros_like(bias.detach()), torch.ones_like(bias.detach())
    normalised = functional.batch_norm(x, mean, variance, weight, bias, training=True)
    settled = functional.batch_norm(x, mean + 1, variance + 1, weight, bias)
    return normalised + settled


LAYERS = {
    "softmax": lambda x, w, b: (x * w + b).softmax(-1) + x.softmax(0),
    "log_softmax": lambda x, w, b: (x * w + b).log_softmax(-1),
    "layer_norm": lambda x, w, b: functional.layer_norm(
        functional.layer_norm(x, w.shape, w, b), w.shape, eps=0.1
    ),
    "batch_norm": batch_norm,
    "mse": lambda x, w, b: functional.mse_loss(x, x * w + b),
    "huber": lambda x, w, b: functional.huber_loss(x * w, x + b, reduction="none", delta=0.5),
    "pieces": lambda x, w, b: torch.cat((x[1::2].roll(1, 0).flip(1), torch.stack((w, b, x[2])))),
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("columns", [3, 37])
def test_layers_and_their_gradients(width, name, columns):
    inputs = torch.randn(999), torch.randn(21, columns), *torch.randn(2, columns)
    assert_as_torch(with_gradients(LAYERS[name]), *inputs, width=width, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("columns", [1, 3, 21])
def test_indexing(width, columns):
    def indexed(x, rows, picks, source):
        return [
            *(x.index_select(0, rows), x[rows - 9], x[rows, picks[:5, 0]], x.gather(1, picks)),
            *(x.gather(1, picks[:, :1]), x.scatter_add(1, picks[:, :1], x), x[:, 0][rows]),
            *(x.scatter(1, picks[:, :1], 2.0), x.index_add(0, rows, source)),
            x.scatter_add(1, picks, picks.float()),
            x.index_put((rows,), source, accumulate=True),
            x.index_copy_(0, rows[:2], source[:2]),
        ]

    rows, picks = torch.tensor([8, 0, 3, 3, 3]), torch.randint(columns, (9, 18))
    for x in layouts(9, columns):
        assert_as_torch(indexed, x, rows, picks, torch.randn(5, columns), width=width)


@pytest.mark.parametrize("wrong", [5, -6, 2**40, -(2**63)])
@pytest.mark.parametrize(
    "use",
    [
        lambda x, i: x[i],
        lambda x, i: x.index_select(0, i),
        lambda x, i: x[:, 0].gather(0, i),
        lambda x, i: x[:3].gather(0, i[None]),
        lambda x, i: x.index_add_(0, i, torch.ones(19, 19)),
        lambda x, i: x.scatter_add_(0, i[None], torch.ones(1, 19)),
        lambda x, i: x[:2].scatter_add_(0, i[None], torch.ones(1, 19)),
    ],
)
def test_an_index_out_of_range_is_an_error(width, use, wrong):
    index = torch.zeros(19, dtype=torch.long)
    step = build(use, (torch.zeros(5, 19), index), width)
    step.run()
    index[-1] = wrong
    with pytest.raises(IndexError):
        step.run()


def test_integer_division_never_traps(width):
    a, b = torch.tensor([-(2**63), 7, 7]), torch.ones(3, dtype=torch.long)
    step = build(lambda a, b: a // b, (a, b), width)
    b[:] = torch.tensor([-1, -1, -2])
    step.run()
    assert step.outputs[0].tolist() == [-(2**63), -7, -4]
    b[1] = 0
    with pytest.raises(ZeroDivisionError):
        step.run()


def test_views_that_overlap_are_changed_in_order(width):
    def in_place(x, square):
        x[1:] += 2 * x[:-1]
        x[:-3].mul_(x[3:].clone())
        before = x + 0
        x[::2].zero_()
        x.sub_(x[5].clone())
        square[:, 0].add_(square[:, 1]).mul_(square[0].clone())
        square.copy_(square.t() + square @ square)
        square[1:, 1:].add_(square[:-1, :-1].clone())
        return before, x.view(torch.int32) & 1 << 20, square.t().contiguous(), x[:0] * 2

    assert_as_torch(in_place, torch.randn(41), torch.randn(19, 19), width=width, atol=1e-4)


def test_torch_runs_what_has_no_rule_between_native_segments(width):
    def mixed(x):
        return (x * 2).cummax(0).values.cumsum(0).add(1).half().float() / 3

    x = torch.randn(23)
    assert_as_torch(mixed, x, width=width, native=False)
    kinds = [isinstance(call, Segment) for call in build(mixed, [x], width).calls]
    assert kinds == [True, False, False, True, False, False, True]


def test_draws_have_their_distributions_and_follow_the_seed(width):
    from scipy import stats

    def draw():
        return torch.rand(20_001), torch.randn(20_001), torch.rand(20_001, dtype=torch.float64)

    step, rounds = build(draw, (), width), []
    for seed in (1, None, 1):
        if seed:
            GlobalGenerators.seed(seed)
        step.run()
        rounds.append(torch.stack([each.double() for each in step.outputs.values()]))
    assert torch.equal(rounds[0], rounds[2])
    for values, name in zip(rounds[0], ("uniform", "norm", "uniform"), strict=True):
        assert stats.kstest(values, name).pvalue > 1e-3
    shifted = torch.cat((rounds[0][:, 1:], rounds[0][:, :-1], rounds[1][:, 1:]))
    assert (shifted.corrcoef() - torch.eye(9)).abs().max() < 0.03
