"""The details of the MARKs in access routines, for the debugger and the profiler."""

from hlsl.classes import dataclass
from hlsl.ir.details import Mark


@dataclass(frozen=True)
class Lod(Mark):
    """Operands, both F32: the level of detail after bias and clamps, counted from the view's first
    mip, and the number of anisotropic probes."""


@dataclass(frozen=True)
class Tap(Mark):
    """One texel that is read or written. Its operands are:

    x, y, layer, mip   I32s, in the resource, after addressing. The layer is a slice, a face or z.
    weight             F32: its share of the result. Lanes where it is 0 did not need the texel.
    outside            BOOL: the border colour or zero stood in for it, or the store was lost.
    buffer, offset     U32s: where its bytes are.
    four channels      Its value before comparison and component mapping.
    """

    texel_bytes: int
    store: bool = False
