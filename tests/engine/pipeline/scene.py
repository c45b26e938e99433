"""Draws a few primitives, given in pixels, onto a small target."""

import numpy as np

from engine.replay.replay import Replay
from engine.replay.session import Settings
from framestep import Cull, Format, Rasterizer, Recorder

SHADERS = """
struct V {{ float4 position : SV_Position; {mode} float4 color : COLOR; {members} }};
V VSMain(float4 position : POSITION, float4 color : COLOR, uint id : SV_VertexID,
         uint instance : SV_InstanceID) {{
    V v = (V)0; v.position = position; v.color = color; {vertex}; return v;
}}
{pixel}
"""
PASS_THROUGH = "float4 PSMain(V v) : SV_Target { return v.color; }"
INPUTS = {"POSITION": Format.R32G32B32A32_FLOAT, "COLOR": Format.R32G32B32A32_FLOAT}


class Scene:
    def __init__(self, width=8, height=8, format=Format.R32G32B32A32_FLOAT, depth=None, **options):
        self.r = Recorder()
        self.width, self.height = width, height
        self.target = self.r.texture(width, height, format, **options)
        self.depth = self.r.texture(width, height, depth, **options) if depth else None
        self.r.set_targets(self.target, depth=self.depth)
        if depth:
            self.r.clear_depth(self.depth)

    def pipeline(self, pixel=PASS_THROUGH, vertex="", members="", mode="", **state):
        source = SHADERS.format(pixel=pixel, vertex=vertex, members=members, mode=mode)
        state.setdefault("rasterizer", Rasterizer(cull=Cull.NONE))
        self.r.set_pipeline(self.r.graphics_pipeline(source, inputs=INPUTS, **state))
        return self

    def vertices(self, points, colors=1.0):
        """Each point is x, y and optionally z and w."""
        x, y, z, w = np.array([(*p, *(0.5, 1)[len(p) - 2 :]) for p in points], float).T
        clip = np.stack([2 * x / self.width - 1, 1 - 2 * y / self.height, z, z * 0 + 1], 1)
        return self.clip_vertices(clip * w[:, None], colors)

    def clip_vertices(self, clip, colors=1.0):
        data = np.hstack([clip, np.broadcast_to(colors, (len(clip), 4))]).astype(np.float32)
        self.r.set_vertex_buffers(self.r.buffer(data))
        return self

    def draw(self, points, colors=1.0, instances=1):
        self.vertices(points, colors).r.draw(len(points), instances)
        return self

    def fill(self, color=1.0, z=0.5, clockwise=True):
        corners = [(0, 0, z), (2 * self.width, 0, z), (0, 2 * self.height, z)]
        return self.draw(corners if clockwise else corners[::-1], color)

    def image(self, resource=None, **options):
        """Also holds the interpreter to the same bytes."""
        capture, view = self.r.finish(), resource or self.target
        view = getattr(view, "id", view)
        image = Replay(capture).image(view, **options)
        if self.width * self.height <= 256:
            interpreted = Replay(capture, settings=Settings(executor="interpreter"))
            assert interpreted.image(view, **options).tobytes() == image.tobytes()
        return image

    def picture(self):
        return [
            "".join(f"{red:.0f}" if red else "." for red in row) for row in self.image()[..., 0]
        ]
