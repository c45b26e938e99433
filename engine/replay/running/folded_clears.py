"""Which clears the draws after them can do, as they come to each tile."""

from engine.pipeline.raster.tile_order import TileClear, can_clear_in_tiles
from engine.replay.memory.resources import Resources
from engine.replay.planning.tasks import Task, Version
from engine.replay.planning.work import Draws


def folds_into(version: Version, task: Task) -> bool:
    """Whether a clear makes this source of the task, and only the task's tiles look at it."""
    if not (version.fills and isinstance(draws := task.work, Draws)):
        return False
    size = draws.framebuffer.width, draws.framebuffer.height
    return (
        version.owner in draws.writes - draws.reads
        and all(
            (fill.level.width, fill.level.height) == size and can_clear_in_tiles(fill.level)
            for fill in version.fills
        )
        and not any(program.writes_memory for program in task.programs.values())
    )


def tile_clears(version: Version, resources: Resources) -> list[TileClear]:
    buffer = resources.handle(version.owner, writing=True)
    return [TileClear(buffer, fill.level, fill.texel.tobytes()) for fill in version.fills]
