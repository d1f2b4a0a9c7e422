"""Random programs of views, in-place changes and arithmetic. Run this file to try many.

python -m tests.compiler.native.random_programs [COUNT]
"""

import random
import sys

import torch

from tests.compiler.native.harness import WIDTHS, assert_as_torch

SIZES = (1, 2, 3, 4, 5, 8, 16, 17, 33)


def random_view(choose, x):
    dim = choose.randrange(max(1, x.dim()))
    views = [lambda: x, lambda: x[None] if x.dim() < 4 else x]
    if x.dim():
        start = choose.randrange(x.shape[dim])
        cut = (slice(None),) * dim + (slice(start, None, choose.choice([1, 1, 2])),)
        views += [
            lambda: x.transpose(0, dim),
            lambda: x[cut],
            lambda: x.select(dim, start),
            x.flatten,
        ]
    return choose.choice(views)()


def fitting(choose, pool, x):
    """A view of some tensor, or a copy, that broadcasts to `x`."""
    for _ in range(20):
        other = random_view(choose, random_view(choose, choose.choice(pool)))
        pairs = zip(other.shape[::-1], x.shape[::-1], strict=False)
        if other.dim() <= x.dim() and all(a in (1, b) for a, b in pairs):
            return other
    return x


def whole_numbers(x):
    """Small whole numbers keep float32 exact, so any difference from torch is a fault."""
    return x.clamp(-9, 9)


def random_call(choose, pool):
    x = random_view(choose, choose.choice(pool))
    y, dim = fitting(choose, pool, x), choose.randrange(max(1, x.dim()))
    calls = [
        *(lambda: x + y, lambda: x * y, lambda: x.maximum(y), lambda: x.where(x > y, -y), x.relu),
        *(
            lambda: x.add_(y * 1).clamp_(-9, 9),
            lambda: x.copy_(1 - y),
            lambda: x.masked_fill_(y < 0, 2),
        ),
        *(x.neg_, x.clone, lambda: (x.long() % 3 - y.double()).float(), lambda: x.sum() + y),
    ]
    if x.dim():
        index = x.long().abs() % x.shape[dim]
        calls += [
            *(lambda: x.sum(dim), lambda: x.amax(dim, True) - x, lambda: x.argmax(dim).float()),
            *(lambda: torch.cat((x, -x), dim), lambda: x.roll(1, dim), lambda: x.flip(dim)),
            *(
                lambda: x.gather(dim, index),
                lambda: x.scatter_add(dim, index, x),
                lambda: x.cumsum(dim),
            ),
        ]
    if x.dim() == 2:
        calls += [lambda: x @ x.T, lambda: x.T @ (x + y), lambda: (x @ x.T).relu() @ x] * 3
    result = choose.choice(calls)()
    return result if result._base is not None or result is x else whole_numbers(result)


def try_program(seed):
    choose = random.Random(seed)
    torch.manual_seed(seed)
    shape = [choose.choice(SIZES) for _ in range(choose.choice([1, 2, 2, 2, 3]))]
    inputs = [
        torch.randint(-3, 4, each).float() for each in (shape, shape, shape[-1:], shape[::-1])
    ]

    def program(*pool):
        choose, pool = random.Random(seed), list(pool)
        for _ in range(choose.randrange(5, 30)):
            if (result := random_call(choose, pool)).numel() < 20_000:
                pool.append(result)
        return [choose.choice(pool) for _ in range(3)] + pool[-1:]

    assert_as_torch(program, *inputs, width=choose.choice(WIDTHS), native=False, rtol=0, atol=0)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 3000
    for seed in range(count):
        print(f"\rprogram {seed}", end="")
        try_program(seed)
    print(f"\rAll {count:,} programs did what torch does.")
