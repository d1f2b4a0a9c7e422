"""A rule for each operator that runs natively. Importing this registers them."""

from pgzoo.compiler.native.rules import indexing, layout, normalisation, pointwise, reductions

__all__ = ["indexing", "layout", "normalisation", "pointwise", "reductions"]
