"""The fixed-function pipeline, written in the IR so that both executors run it.

A batch of draws is cut into *clusters* of up to 256 primitives. Threads first take clusters: they
shade the vertices, cull the primitives and note the bounds of the rest (`geometry`). Then they take
*tiles* of the target: they scan those bounds in order and rasterise what they meet (`raster`).
Each pixel belongs to one tile, so its fragments arrive in order on any number of threads.

A draw with more than a vertex shader before the rasteriser first runs its `producers`. What they
make is cut into clusters in the same way.
"""
