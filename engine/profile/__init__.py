"""What a frame costs. Figures are either *counted* or *modelled*, and the two are never mixed.

`counting` replays with instrumented shaders and gives exact counts. `costs` turns those into
loads on the units of a `gpu`, with `caches` and `waves`, and `schedule` lays the loads out in time.
`profile` holds the result, and the other modules are questions about it.
"""
