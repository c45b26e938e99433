"""The depth bounds, stencil and depth tests (functional specification, 17.8 and 17.9)."""

from collections.abc import Callable, Sequence

from engine.capture.pipelines import DepthStencil, StencilFace, StencilOp
from engine.formats.table import Kind, info
from engine.pipeline.comparisons import COMPARISONS
from engine.pipeline.raster.targets import TargetTile
from engine.pipeline.texture.texels import channel_mask, encode
from hlsl.ir.nodes import Value
from hlsl.ir.types import BOOL, F32, U8

_STENCIL_OPS: dict[StencilOp, Callable[[Value, Value], Value]] = {
    StencilOp.KEEP: lambda old, _: old,
    StencilOp.ZERO: lambda old, _: old & 0,
    StencilOp.REPLACE: lambda _, reference: reference,
    StencilOp.INCREMENT_SATURATE: lambda old, _: old.builder.min(old, 254) + 1,
    StencilOp.DECREMENT_SATURATE: lambda old, _: old.builder.max(old, 1) - 1,
    StencilOp.INVERT: lambda old, _: ~old,
    StencilOp.INCREMENT: lambda old, _: old + 1,
    StencilOp.DECREMENT: lambda old, _: old - 1,
}


def writes_on_failure(state: DepthStencil) -> bool:
    """Whether a fragment that fails a test can still change the stencil."""
    return state.stencil_test and any(
        face.write_mask and {face.on_fail, face.on_depth_fail} != {StencilOp.KEEP}
        for face in (state.front, state.back)
    )


def _stored(tile: TargetTile) -> Value:
    word = tile.load()[0] & channel_mask(tile.format, 1)[0]
    return word.bitcast(F32) if info(tile.format).kind is Kind.FLOAT else word


def _as_stored(tile: TargetTile, depth: Value) -> Value:
    """A depth is compared as the buffer would hold it."""
    return depth if info(tile.format).kind is Kind.FLOAT else encode(tile.format, [depth])[0]


class DepthStencilTest:
    """For one sample of a wave. The state has its tests off where there is no plane to test."""

    def __init__(
        self,
        state: DepthStencil,
        tiles: tuple[TargetTile | None, TargetTile | None],
        depth: Value,
        reference: Value,
        front_facing: Value,
        bounds: Sequence[Value],
    ) -> None:
        self._b = b = depth.builder
        self._state, self._front_facing = state, front_facing
        self._depth_tile = tiles[0] if state.depth_test else None
        self._stencil_tile = tiles[1] if state.stencil_test else None
        self.in_bounds = self.depth_passed = self.stencil_passed = b.constant(BOOL, True)
        if state.depth_bounds_test and (tile := tiles[0]):
            low, high = (_as_stored(tile, bound) for bound in bounds)
            self.in_bounds = (_stored(tile) >= low) & (_stored(tile) <= high)
        if tile := self._depth_tile:
            (self._depth,) = encode(tile.format, [depth])
            compare = COMPARISONS[state.depth_comparison]
            self.depth_passed = compare(_as_stored(tile, depth), _stored(tile))
        if tile := self._stencil_tile:
            self._reference, (self._stencil,) = reference.to(U8), tile.load()
            self.stencil_passed = self._for_this_face(self._stencil_test)
        self.passed = self.in_bounds & self.depth_passed & self.stencil_passed

    def write(self, where: Value) -> None:
        if self._stencil_tile:
            self._stencil_tile.store(
                [self._for_this_face(self._new_stencil)], where & self.in_bounds
            )
        if self._depth_tile and self._state.depth_write:
            self._depth_tile.store([self._depth], where & self.passed)

    def _for_this_face(self, result: Callable[[StencilFace], Value]) -> Value:
        return self._b.select(
            self._front_facing, result(self._state.front), result(self._state.back)
        )

    def _stencil_test(self, face: StencilFace) -> Value:
        mask = face.read_mask
        return COMPARISONS[face.comparison](self._reference & mask, self._stencil & mask)

    def _new_stencil(self, face: StencilFace) -> Value:
        b, old = self._b, self._stencil
        on_fail, on_depth_fail, on_pass = (
            _STENCIL_OPS[op](old, self._reference)
            for op in (face.on_fail, face.on_depth_fail, face.on_pass)
        )
        new = b.select(
            self.stencil_passed, b.select(self.depth_passed, on_pass, on_depth_fail), on_fail
        )
        return new & face.write_mask | old & ~face.write_mask
