import weakref

import numpy as np
import pytest

from hlsl.ir.blocks import as_single_loads
from hlsl.ir.builder import Builder
from hlsl.ir.ops import tile_position
from hlsl.ir.records import Record, record_type
from hlsl.ir.rewrite import Rewriter
from hlsl.ir.types import U8, U16, U32, IRError, Signature
from tests.hlsl.ir.kernels import MACHINES, kernel, run_everywhere

OFFSETS = np.uint32([0, 1, 12, 13, 16, 2**31 - 1, 2**31, 2**32 - 4, 2**32 - 1] + [2**30] * 7)


def test_loads_outside_a_slice_give_zero():
    def body(b):
        view, offsets = b.slice(b.buffer(2), 4, 16), b.load_row(U32, b.buffer(1), 0)
        b.store_row(b.buffer(3), 0, b.load(U32, view, offsets))
        b.store_row(b.buffer(3), 64, b.load(U32, view, offsets, at=4))
        b.store_row(b.buffer(3), 128, b.load(U32, b.buffer(99), offsets))
        with b.each_lane() as lane:
            b.store(b.buffer(3), lane * 4, b.load(U32, view, b.read_lane(offsets, lane)), at=192)

    *_, out = run_everywhere(
        body, OFFSETS, np.uint32([1, 2, 3, 4, 5, 6]), np.ones((4, 16), np.uint32)
    )
    assert list(out[0]) == list(out[3]) == [2, 3 << 24, 5] + [0] * 13
    assert list(out[1]) == [3, 4 << 24] + [0] * 14
    assert not out[2].any()


@pytest.mark.parametrize(("words", "lanes"), [(1, 16), (2, 4), (7, 8), (4, 32)])
@pytest.mark.parametrize("form", [lambda function: function, as_single_loads])
def test_a_block_is_loaded_whole_or_not_at_all(words, lanes, form):
    data, pitch = np.arange(1, 61, dtype=np.uint32), 20
    last = len(data) - pitch - words
    starts = [last, last + 1, 2**30 - 1, *range(lanes - 3)]

    def body(b):
        inner = Builder("blocks", Signature())
        offsets = inner.load_row(U32, inner.buffer(1), 0)
        found = inner.load_block(inner.buffer(2), offsets, words, 2, 4 * pitch)
        found += inner.load_block(inner.buffer(2), offsets, 1, 2, 2**32 - 4)
        for index, word in enumerate(found):
            inner.store_row(inner.buffer(3), 4 * lanes * index, word)
        Rewriter(form(inner.finish(lanes=lanes)), b).inline(())

    out = np.ones((2 * words + 2, lanes), np.uint32)
    *_, out = run_everywhere(body, 4 * np.uint32(starts), data, out, lanes=lanes)
    for start, got in zip(starts, out.T.tolist(), strict=True):
        rows = [*data[start:][:words], *data[start + pitch :][:words]]
        assert got == [*(rows if start <= last else [0] * 2 * words), 0, 0]


def test_stores_outside_a_slice_are_lost_and_the_last_lane_wins():
    def body(b):
        view = b.slice(b.buffer(2), 4, 16)
        b.store(view, b.load_row(U32, b.buffer(1), 0) & ~1, b.lane() + 10)
        b.store(view, 2**32 - 4, b.constant(U32, 99), at=8)
        b.store_row(view, 0, b.lane())

    _, out = run_everywhere(body, OFFSETS, np.zeros(64, np.uint32))
    assert list(out) == [0, 11, 0, 0, 13] + [0] * 59


@pytest.mark.parametrize(
    ("type", "words", "lanes"), [(U8, 1, 16), (U16, 3, 4), (U16, 3, 8), (U32, 2, 16), (U32, 4, 32)]
)
def test_tiles_hold_texels_in_morton_order(type, words, lanes):
    image = np.arange(8 * 16 * words).astype(type.dtype).reshape(8, 16, words)
    pitch, origin = image.strides[0], image.strides[0] + image.strides[1]

    def body(b):
        texel = b.load_tile(type, words, b.buffer(1), origin, pitch)
        b.store_row(b.buffer(2), 0, texel[-1])
        with b.if_(b.lane().ne(2)):
            b.store_tile(b.buffer(1), origin, pitch, [word + 1 for word in texel])
        b.store_tile(b.buffer(1), 7 * pitch, pitch, texel)

    after, last = run_everywhere(body, image, np.zeros(lanes, type.dtype), lanes=lanes)
    for lane in range(lanes):
        x, y = tile_position(lane)
        assert last[lane] == image[y + 1, x + 1, -1]
        image[y + 1, x + 1] += lane != 2
    np.testing.assert_array_equal(after, image)


@pytest.mark.parametrize(("type", "words"), [(U8, 1), (U16, 3), (U32, 1), (U32, 4)])
def test_quads_are_stored_in_order_and_lost_if_they_do_not_fit(type, words):
    image = np.arange(4 * 8 * words).astype(type.dtype).reshape(4, 8, words)
    corners = [(4, 2), (1, 0), (0, 3), (1, 0)]
    offsets = np.uint32([[np.dot((y, x), image.strides[:2]), 0, 0, 0] for x, y in corners])

    def body(b):
        place = b.buffer(1), b.load_row(U32, b.buffer(2), 0), image.strides[0]
        b.store_row(b.buffer(3), 0, b.load_quads(type, words, *place)[-1])
        with b.if_(b.lane().ne(7) & (b.lane() < 14)):
            b.store_quads(*place, [(b.lane() + 100 + 20 * n).to(type) for n in range(words)])

    after, _, last = run_everywhere(body, image, offsets, np.ones((4, 2, 2), type.dtype))
    low, high = image[2:4, 4:6, -1], image[0:2, 1:3, -1]
    np.testing.assert_array_equal(last, [low, high, 0 * low, high])
    each_word = 100 + 20 * np.arange(words)
    image[2:4, 4:6] = np.add.outer([[0, 1], [2, 3]], each_word)
    image[0, 1:3], image[1, 1] = np.add.outer([12, 13], each_word), 6 + each_word
    np.testing.assert_array_equal(after, image)


def test_confined_offsets_stay_in_their_buffer_and_loads_beyond_them_are_still_checked():
    def body(b):
        view, offsets = b.slice(b.buffer(2), 0, 20), b.load_row(U32, b.buffer(1), 0) & ~3
        confined = b.confine(view, offsets, 8)
        for row, (buffer, at) in enumerate([(view, 4), (view, 8), (b.slice(view, 0, 8), 0)]):
            b.store_row(b.buffer(3), 64 * row, b.load(U32, buffer, confined, at))

    *_, out = run_everywhere(body, OFFSETS, np.uint32(range(1, 9)), np.ones((3, 16), np.uint32))
    assert out.tolist() == [[first] * 4 + [rest] * 12 for first, rest in ((2, 5), (3, 0), (1, 0))]


@pytest.mark.parametrize("make", MACHINES.values(), ids=MACHINES)
def test_offsets_cannot_be_confined_to_too_short_a_buffer(make):
    machine = make()
    machine.bind(1, np.zeros(64, np.uint8))
    with pytest.raises(IRError, match="outside its buffer"):
        machine.run(
            kernel(lambda b: b.store_row(b.buffer(1), 0, b.confine(b.buffer(1), b.lane(), 65)))
        )


@pytest.mark.parametrize("lanes", [4, 8, 16, 32])
def test_arrays_are_private_to_each_lane_and_bounded(lanes):
    def body(b):
        array, lane = b.array(U32, 3), b.lane()
        array.set(7, 1)
        with b.if_(lane.ne(2)):
            array.set(lane + 100, lane)
        array.set(9, 2)
        b.store_row(b.buffer(1), 0, array.get(lane))
        b.store_row(b.buffer(1), 4 * lanes, array.get(1))

    (out,) = run_everywhere(body, np.ones((2, lanes), np.uint32), lanes=lanes)
    assert out.tolist() == [[100, 101, 9] + [0] * (lanes - 3), [7, 101] + [7] * (lanes - 2)]


@pytest.mark.parametrize("make", MACHINES.values(), ids=MACHINES)
def test_a_record_out_of_range_faults(make):
    def body(b):
        Record(record_type(word=U32), b.buffer(1), 1)["word"] = 1

    machine = make()
    machine.bind(1, np.zeros(7, np.uint8))
    with pytest.raises(IRError, match="outside its buffer"):
        machine.run(kernel(body))


def test_a_machine_lets_go_of_its_buffers_without_the_cycle_collector():
    machine, array = MACHINES["jit"](), np.zeros(4, np.uint8)
    machine.bind(1, array)
    machine.run(kernel(lambda b: None))
    watched = weakref.ref(array)
    del machine, array
    assert watched() is None
