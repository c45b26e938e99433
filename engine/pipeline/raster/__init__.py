"""The second phase of drawing: from the primitives that touch a tile to the texels of its targets.

`tiles` lists the `triangles` that it finds, `triangle_setup` gives them their edges and planes, and
the `rasteriser` hands each to a `fragment` stage, whole or as `quads`. That stage finds what is
covered, and a `pixel_wave` is then tested, shaded and merged.
"""
