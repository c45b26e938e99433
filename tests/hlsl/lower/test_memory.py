"""Buffers, groupshared memory, atomics and what a shader is found to write."""

import numpy as np
import pytest

from tests.hlsl.lower.running import compiled, run_compute, run_pixels


def uints(*values):
    return np.array(values, np.uint32)


def zeros(count):
    return np.zeros(count, np.uint32)


def kernel(declarations, body, threads="4, 1, 1"):
    return f"""
        RWStructuredBuffer<uint> result;
        {declarations}
        [numthreads({threads})]
        void main(uint3 id : SV_DispatchThreadID, uint3 local : SV_GroupThreadID,
                  uint3 group : SV_GroupID, uint index : SV_GroupIndex) {{ {body} }}
    """


def results(declarations, body, count=4, threads="4, 1, 1", **options):
    after = run_compute(kernel(declarations, body, threads), result=zeros(count), **options)
    return after["result"].tolist()


def test_thread_ids_in_a_group_that_fills_no_whole_wave():
    body = "result[group.x * 30 + index] = id.x * 100 + local.y * 10 + local.z;"
    expected = [
        (g * 5 + x) * 100 + y * 10 + z
        for g in range(2)
        for z in range(2)
        for y in range(3)
        for x in range(5)
    ]
    assert results("", body, 62, "5, 3, 2", groups=2) == [*expected, 0, 0]


def test_a_group_that_takes_derivatives_is_tiled_with_quads():
    body = "result[index] = ddx_fine(float(id.x * id.y)) + 10 * ddy_fine(float(id.x * id.y));"
    assert results("", body, 16, "4, 4, 1") == [y + 10 * x for y in range(4) for x in range(4)]


def test_constant_buffer_packing_and_indexing():
    declarations = "cbuffer C { float2 a; bool b; column_major uint2x2 m; uint list[3]; };"
    body = "result[id.x] = b * 1000 + m[id.x & 1][1] * 10 + list[id.x];"
    words = uints(0, 0, 7, 0, 1, 2, 0, 0, 3, 4, 0, 0, 5, 0, 0, 0, 6, 0, 0, 0, 7)
    assert results(declarations, body, C=words) == [1035, 1046, 1037, 1040]


def test_an_index_past_a_constant_array_of_one_element_reads_on():
    declarations = "struct S { uint4 a; uint b; }; cbuffer C { S only[1]; };"
    body = "result[id.x] = only[id.x].b;"
    assert results(declarations, body, C=uints(*range(24))) == [4, 12, 20, 0]


def test_an_index_past_a_structured_buffer_never_wraps_into_it():
    body = "result[id.x] = source[id.x << 30] + 1; result[0x40000000] = 9;"
    assert results("StructuredBuffer<uint> source;", body, source=uints(5)) == [6, 1, 1, 1]


def test_raw_buffers():
    source = kernel(
        "RWByteAddressBuffer raw; struct S { uint16_t a; half b; uint c; };",
        """
        S s = raw.Load<S>(0);
        uint size; raw.GetDimensions(size);
        result[0] = s.a; result[1] = s.b; result[2] = raw.Load2(7).y; result[3] = size;
        raw.Store2(8, uint2(s.c, 99));
        """,
        "1, 1, 1",
    )
    raw = uints(0x42000005, 77, 88)
    after = run_compute(source, flags="-enable-16bit-types", result=zeros(4), raw=raw)
    assert after["result"].tolist() == [5, 3, 88, 12]
    assert after["raw"].tolist() == [0x42000005, 77, 77]


@pytest.mark.parametrize(
    ("declaration", "access", "name"),
    [
        ("StructuredBuffer<uint> many[];", "many[NonUniformResourceIndex(i)][0]", "many"),
        ("StructuredBuffer<uint> many[3]; uint f(StructuredBuffer<uint> a[3], uint i) "
         "{ return a[i][0]; }", "f(many, i)", "many"),
        ("uint f(uint i) { StructuredBuffer<uint> b = ResourceDescriptorHeap[i]; return b[0]; }",
         "f(i)", "ResourceDescriptorHeap"),
    ],
)  # fmt: skip
def test_each_lane_may_use_another_resource(declaration, access, name):
    body = f"uint i = 3 - id.x; result[id.x] = {access};"
    assert results(declaration, body, **{name: [uints(10), uints(11), uints(12)]}) == [
        0,
        12,
        11,
        10,
    ]


def test_barriers_order_the_waves_of_a_reduction():
    body = """
        sums[index] = index;
        for (uint reach = 32; reach > 0; reach /= 2) {
            GroupMemoryBarrierWithGroupSync();
            if (index < reach) sums[index] += sums[index + reach];
        }
        GroupMemoryBarrierWithGroupSync();
        result[index] = sums[0];
    """
    assert results("groupshared uint sums[64];", body, 64, "64, 1, 1") == [63 * 32] * 64


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("InterlockedAdd(result[4], id.x + 1, old)", [0, 1, 3, 6, 10]),
        ("InterlockedAdd(result[4], id.x + 1)", [0, 0, 0, 0, 10]),
        ("if (id.x != 3) InterlockedMax(result[4], id.x)", [0, 0, 0, 0, 2]),
        ("InterlockedExchange(result[4], id.x + 5, old)", [0, 5, 6, 7, 8]),
        ("InterlockedCompareExchange(result[4], 0, id.x, old)", [0, 0, 1, 1, 1]),
        ("InterlockedOr(shared_[id.x / 2], 1u << id.x, old)", [0, 1, 0, 4, 0]),
        ("old = result.IncrementCounter()", [0, 1, 2, 3, 0]),
        ("result.IncrementCounter(); old = result.DecrementCounter()", [3, 2, 1, 0, 0]),
    ],
)
def test_atomics_run_in_lane_order(call, expected):
    body = f"uint old = 0; {call}; result[id.x] = old;"
    assert results("groupshared uint shared_[2];", body, 5) == expected


def test_append():
    source = kernel("AppendStructuredBuffer<uint> list;", "if (id.x & 1) list.Append(id.x);")
    assert run_compute(source, groups=2, list=zeros(5))["list"].tolist() == [1, 3, 5, 7, 0]


def test_helpers_and_discarded_pixels_write_nothing_but_still_give_derivatives():
    source = """
        RWStructuredBuffer<uint> seen;
        float4 main(float4 p : SV_Position) : SV_Target {
            clip(p.y - 1);
            InterlockedAdd(seen[0], 1);
            seen[1 + uint(p.y)] = 1;
            return ddy_fine(p.y * 3);
        }
    """
    live = np.arange(16) < 8
    outputs, alive, after = run_pixels(source, live=live, seen=zeros(5))
    assert after["seen"].tolist() == [4, 0, 1, 0, 0]
    assert np.flatnonzero(alive).tolist() == [2, 3, 6, 7]
    assert (outputs == 3).all()


@pytest.mark.parametrize(
    ("body", "axes"),
    [
        ("image[id.xy] = 1;", (0, 1)),
        ("int2 at = id.xy; image[at] += 1;", (0, 1)),
        ("image[group.xy * 8 + local.xy] = 1;", (0, 1)),
        ("image[id.xy + origin] = 1;", (0, 1)),
        ("image[id.xy * 2] = 1; image[id.xy * 2 + 1] = 1;", (0, 1)),
        ("image[id.xy] = 1; result[id.x] = 1;", (0,)),
        ("raw.Store2(id.x * 8, 1);", (0,)),
        ("raw.Store3(id.x * 8, 1);", ()),
        ("image[id.xy] = image[id.xy + uint2(1, 0)];", (1,)),
        ("image[id.xy] = 1; image[id.yx] = 2;", ()),
        ("image[id.xy] = 1; image[id.xy + origin] = 2;", ()),
        ("image[id.xy + group.xy] = 1;", ()),
        ("image[id.xy / 2] = 1;", ()),
        ("result[id.x] = result.IncrementCounter();", ()),
    ],
)
def test_groups_are_disjoint_only_where_that_is_certain(body, axes):
    declarations = "RWTexture2D<float> image; RWByteAddressBuffer raw; uint2 origin;"
    reflection = compiled(kernel(declarations, body, "8, 8, 1"), "-T cs_6_6").reflection
    assert reflection.writes_memory
    assert reflection.disjoint_axes == axes


@pytest.mark.parametrize(("stride", "axes"), [(64, (0, 1)), (63, (1,))])
def test_a_thread_id_that_the_shader_works_out_itself_is_recognised(stride, axes):
    source = f"""RWTexture2D<float> image;
    [numthreads(64, 1, 1)] void main(uint2 group : SV_GroupID, uint thread : SV_GroupIndex)
    {{ image[int2(group.y, group.x * {stride}) + int2(0, thread)] = 1; }}"""
    assert compiled(source, "-T cs_6_6").reflection.disjoint_axes == axes


def test_a_uav_that_is_only_read_is_not_marked_as_written():
    source = kernel("RWTexture2D<uint> image;", "result[id.x] = image[id.xy];")
    bindings = compiled(source, "-T cs_6_6").reflection.bindings
    assert {binding.name for binding in bindings if binding.written} == {"result"}
