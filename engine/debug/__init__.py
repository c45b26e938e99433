"""Questions about a replay, as plain functions and data.

locate, trace, debugger   one invocation's steps, and a cursor in them
history                   what touched a texel
queries                   an expression over a whole draw
findings                  NaNs, races and bad reads
why_nothing, visualizers  what became of a draw
mesh, tables, viewing     vertices, buffers and images
matching, divergence      where two traces, or two frames, part
"""
