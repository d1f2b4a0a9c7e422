"""Matrix products in tiles that fit the registers, and the transposition that prepares them."""

from collections.abc import Callable
from functools import partial

from pgzoo.compiler.native.llvm_text import Function, Index, Lanes, Place
from pgzoo.compiler.native.primitives import Product, Transposition

_FLOAT = 4  # bytes


def emit_product(function: Function, kernel: Product, width: int, registers: int) -> None:
    """Each tile stays in registers while it adds up. It then passes through the fused maps."""
    (rows, depth), columns = kernel.left.shape, kernel.right.shape[1]
    rows = function.span[1] if function.span else rows
    across = min(-(-columns // width), registers // 8)
    most = min(rows, 8, registers * 3 // 4 // across)
    down = next((n for n in range(most, most // 2, -1) if rows % n == 0), most)
    values, spill = kernel.values(), function.stack(down * across * width * _FLOAT)
    strides = {id(view): view.strides for view in kernel.looped_views()}
    products = [value for value in values if value.op == "product"]

    def tile(column: Index, breadth: int, row: Index, height: int) -> None:
        row = function.plus(function.first, row)
        vectors = [Lanes(width, min(width, breadth - at)) for at in range(0, breadth, width)]
        kind, row_size = vectors[0].of("float"), len(vectors) * width * _FLOAT

        def add_outer_product(k: Index, *sums: str) -> list[str]:
            right = function.address(kernel.right, (k, column), kernel.right.stride())
            left = function.address(kernel.left, (row, k), kernel.left.stride())
            pieces = [
                function.read(function.moved(right, v, width * _FLOAT), "float", lanes)
                for v, lanes in enumerate(vectors)
            ]
            results = []
            for r in range(height):
                at = function.moved(left, r, kernel.left.stride(0) * _FLOAT)
                factor = function.read(at, "float", vectors[0], stride=0)
                for piece, total in zip(pieces, sums[r * len(pieces) :], strict=False):
                    terms = ((kind, factor), (kind, piece), (kind, total))
                    results.append(function.call(kind, f"llvm.fmuladd.v{width}f32", *terms))
            return results

        def finish_row(r: Index) -> None:
            start, at = function.moved(spill, r, row_size), function.plus(row, r)
            for v, lanes in enumerate(vectors):
                total = function.put(f"load {kind}, ptr {function.moved(start, v, width * _FLOAT)}")
                place = Place((at, function.plus(column, v * width)), 1, lanes, strides)
                known = function.evaluate(values, place, dict.fromkeys(products, total))
                for store in kernel.stores:
                    function.store(store, place, known)

        zeros = [(kind, "zeroinitializer")] * (height * len(vectors))
        for at, total in enumerate(function.loop(depth, 1, add_outer_product, zeros)):
            function.do(f"store {kind} {total}, ptr {function.moved(spill, at, width * _FLOAT)}")
        function.loop(height, 1, finish_row)

    def strip(column: Index, breadth: int) -> None:
        _in_pieces(function, rows, down, partial(tile, column, breadth))

    _in_pieces(function, columns, across * width, strip)


def _in_pieces(
    function: Function, length: int, size: int, body: Callable[[Index, int], None]
) -> None:
    turns, rest = divmod(length, size)
    function.loop(turns, size, lambda start: body(start, size))
    if rest:
        body(turns * size, rest)


def emit_transposition(function: Function, kernel: Transposition, width: int) -> None:
    """In squares of a vector's width. The last square of each side overlaps the one before."""
    source, target = kernel.loads[0].detail.tensor, kernel.stores[0].view.tensor
    lanes, half = Lanes(width, width), width // 2
    kind = lanes.of("float")
    weaves = [[at + n // 2 + width * (n % 2) for n in range(width)] for at in (0, half)]

    def square(*corner: Index) -> None:
        inside = [
            function.call("i64", "llvm.umin.i64", ("i64", str(at)), ("i64", str(length - width)))
            for at, length in zip(corner, kernel.shape, strict=True)
        ]
        start, end = (function.address(each, inside, each.stride()) for each in (source, target))
        vectors = [
            function.read(function.moved(start, n, source.stride(1) * _FLOAT), "float", lanes)
            for n in range(width)
        ]
        for _ in range(width.bit_length() - 1):
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [function.shuffle(kind, a, b, weave) for a, b in pairs for weave in weaves]
        for n, vector in enumerate(vectors):
            function.write(
                function.moved(end, n, target.stride(0) * _FLOAT), "float", lanes, vector
            )

    down, across = (-(-length // width) for length in kernel.shape)
    function.loop(across, width, lambda j: function.loop(down, width, lambda i: square(i, j)))
