"""Where a value came from: a dynamic slice, backwards through statements, stages and passes.

The slice is a graph of `Origin`s, each of which finds its inputs when it is first asked for them.
Within a shader they come from a `tape` of the wave (`operands`, `runs`). Where a shader reads a
texel, a buffer or a stage's input, the `explorer` finds what wrote that, and goes on there.
"""

BUDGET = 1000  # The values that an explanation looks at, unless it is given another number.
