"""The stages that every plain draw runs, whatever its shaders and state."""

from engine.pipeline.geometry import build_geometry
from engine.pipeline.observer import Observer
from engine.pipeline.programs import specialised
from engine.pipeline.raster.rasteriser import rasteriser_routine
from engine.pipeline.raster.tiles import tiles_routine
from engine.pipeline.raster.triangle_setup import setup_routine
from hlsl.ir.machine import Routine


def fixed_stages() -> tuple[Routine, ...]:
    geometry = specialised(build_geometry, Observer())
    return geometry, tiles_routine(), rasteriser_routine(), setup_routine()


def compile_to_disk(baseline: bool, index: int) -> None:
    from hlsl.ir.native.library import library

    library(baseline).native(fixed_stages()[index])
