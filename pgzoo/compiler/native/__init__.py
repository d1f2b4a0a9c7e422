"""Turns a recorded step into machine code. It knows tensor operators, and no algorithm.

`lowering` states each call as a few `primitives`, `fusion` joins them, `emission` and `products`
write them as LLVM's text, and `machine` compiles that. `linking` does all this for a step.
"""
