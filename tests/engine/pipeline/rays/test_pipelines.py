"""Ray pipelines, with results worked out by hand."""

import numpy as np
import pytest

import framestep
from engine.capture.commands import ShaderTables
from engine.pipeline.rays import dispatching
from framestep import (
    CompileError,
    HitGroup,
    IndirectArgument,
    IndirectKind,
    Instance,
    Recorder,
    root_constants,
    root_table,
)
from hlsl.ir.native.direct import processor_features

pytestmark = pytest.mark.filterwarnings("ignore::framestep.CaveatWarning")

# Ray x starts at (10x + 1, 2, 0) and runs along z. Every shader appends a digit to its `path`.
LIBRARY = """
struct [raypayload] Payload {
    uint path : read(caller, anyhit, closesthit, miss) : write(caller, anyhit, closesthit, miss);
    double t : read(caller) : write(closesthit, miss);
};
struct Sphere { half side; };
struct Sum { uint n, total; };
RaytracingAccelerationStructure scene : register(t0);
RWStructuredBuffer<uint2> results : register(u0);
cbuffer Settings : register(b0) { uint flags, miss, group; };
cbuffer Local : register(b1) { uint digit; };
StructuredBuffer<uint> first : register(t1), second : register(t2);
RaytracingShaderConfig config = { 16, 8 };
TriangleHitGroup unused = { "", "Closest" };

void note(inout Payload p, uint step) { p.path = p.path * 10 + step; }
RayDesc from(float x) { RayDesc ray = { x, 2, 0, 0, 0, 0, 1, 100 }; return ray; }

[shader("raygeneration")] void RayGen() {
    uint3 id = DispatchRaysIndex(), size = DispatchRaysDimensions();
    Payload p = { 0, 0 };
    TraceRay(scene, flags, 255, group, 1, miss, from(10 * id.x + 1), p);
    results[(id.z * size.y + id.y) * size.x + id.x] = uint2(p.path, p.t);
}
[shader("miss")] void Miss(inout Payload p) { note(p, 9); p.t = RayTCurrent(); }
[shader("miss")] void Count(inout Payload p) {
    Sum sum = { DispatchRaysIndex().x, 0 };
    CallShader(0, sum);
    p.path = sum.total;
}
[shader("callable")] void Add(inout Sum sum) {
    sum.total += sum.n;
    if (sum.n--) CallShader(0, sum);
}
[shader("closesthit")] void Closest(inout Payload p, BuiltInTriangleIntersectionAttributes a) {
    note(p, digit + first[0] + second[0]);
    p.t = RayTCurrent();
}
[shader("closesthit")] void Mirror(inout Payload p, BuiltInTriangleIntersectionAttributes a) {
    note(p, a.barycentrics.x * 8);
    TraceRay(scene, 0, 255, 0, 1, 0, from(InstanceID()), p);
}
void decide() {
    if (RayTCurrent() < 2) IgnoreHit();
    if (InstanceID()) AcceptHitAndEndSearch();
}
[shader("anyhit")] void Any(inout Payload p, Sphere s) {
    note(p, RayTCurrent());
    decide();
    note(p, 0);
}
[shader("intersection")] void Ball() {
    for (uint i = 0; i < 4; i++) {
        Sphere s = { i + 5 };
        ReportHit(uint4(1, 4, 6, 3)[i], i, s);
    }
}
[shader("closesthit")] void Round(inout Payload p, Sphere s) {
    note(p, s.side);
    p.t = RayTCurrent() * 10 + HitKind();
}
"""
GROUPS = {
    "plain": HitGroup("Closest"),
    "glass": HitGroup("Closest", "Any"),
    "mirror": HitGroup("Mirror"),
    "ball": HitGroup("Round", "Any", "Ball"),
}


def triangles(*depths):
    return [corner for z in depths for corner in [(0, 0, z), (0, 4, z), (4, 0, z)]]


def record(
    settings=(0, 0, 0), size=(7, 1, 1), max_recursion=2, mirrored=1, hits=None, source=LIBRARY
):
    r = Recorder()
    solid = r.acceleration_structure(r.triangles(triangles(5)))
    glass = r.acceleration_structure(r.triangles(triangles(1, 3, 4), opaque=False))
    ball = r.acceleration_structure(r.boxes([0, 0, 1, 4, 4, 9], opaque=False))
    placed = [(solid, 0, 0), (glass, 1, 0), (glass, 1, 1), (solid, 2, mirrored)]
    placed += [(ball, 3, 0), (ball, 3, 1)]
    instances = [
        Instance(bottom, [[1, 0, 0, 10 * x], [0, 1, 0, 0], [0, 0, 1, 0]], id, hit_group=group)
        for x, (bottom, group, id) in enumerate(placed)
    ]
    local = r.root_signature(root_constants("b1", 1), "t1", root_table("t2"))
    pipeline = r.ray_pipeline(
        source,
        miss=["Miss", "Count"],
        hit_groups=GROUPS,
        callables="Add",
        local_root_signatures={"plain": local, "glass": local},
        max_recursion=max_recursion,
    )
    numbers = r.buffer([1, 2, 3])
    heap = r.heap([numbers.srv(offset=0), numbers.srv(offset=8)])
    hits = hits or [
        ("plain", [1], numbers, heap),
        ("glass", [2], numbers.at(4), (heap, 1)),
        "mirror",
        "ball",
    ]
    tables = {
        "raygen": r.shader_table(pipeline, "RayGen"),
        "miss": r.shader_table(pipeline, "Miss", "Count", None),
        "hit_groups": r.shader_table(pipeline, *hits),
        "callables": r.shader_table(pipeline, "Add"),
    }
    out = r.buffer(8 * max(np.prod(size), 1), name="Results")
    r.set_pipeline(pipeline)
    r.bind(t0=r.acceleration_structure(r.instances(instances)), u0=out, b0=list(settings))
    return r, tables, size


def results(r, tables=None, size=None, **settings):
    if tables:
        r.dispatch_rays(*size, **tables)
    found = framestep.open(r, **settings).buffer("Results", dtype=np.uint32)
    return [tuple(pair) for pair in found.reshape(-1, 2).tolist()]


EXPECTED = [
    (3, 5),  # The plain record's arguments add up to 3, and the glass one's to 7.
    (1307, 3),  # The nearest is ignored, the next accepted, and the last is then too far.
    (137, 3),  # Its any-hit shader ends at AcceptHitAndEndSearch.
    (43, 5),  # A barycentric of 0.5, then the first instance.
    (140308, 33),  # 1 is ignored, 6 is beyond 4, and 3 is the fourth report.
    (146, 41),  # Ending the search ends the intersection shader too.
    (9, 100),
]


@pytest.mark.parametrize("settings", [{"threads": 1}, {"threads": 8}, {"executor": "interpreter"}])
def test_each_shader_runs_in_its_turn(settings):
    assert results(*record(size=(7, 5, 2)), **settings) == EXPECTED * 10


def test_flags_leave_out_shaders():
    opaque, first_without_closest = results(*record((1, 0, 0))), results(*record((12, 0, 0)))
    assert (opaque[1], opaque[4]) == ((7, 1), (5, 10))
    assert [path for path, _ in first_without_closest] == [0, 130, 13, 0, 140, 14, 9]


def test_a_rejected_report_leaves_the_attributes_of_the_accepted_hit():
    """4 is accepted, with a side of 5. Then 1 is ignored, and 6 and 7 are too far."""
    source = LIBRARY.replace("1, 4, 6, 3", "4, 1, 6, 7")
    assert results(*record(source=source))[4] == (4015, 40)


def test_callable_shaders_recurse_and_a_null_record_runs_nothing():
    assert results(*record((0, 1, 0), (9, 1, 1)))[6:] == [(21, 0), (28, 0), (36, 0)]
    assert results(*record((0, 2, 0)))[6] == (0, 0)


@pytest.mark.parametrize("has_tables", [False, True])
def test_an_indirect_call_gives_the_size_and_may_give_the_tables(has_tables):
    r, tables, size = record()
    if has_tables:
        regions = [(r.address_of(t.start), t.size, t.stride) for t in tables.values()]
        words = np.delete(np.uint64(regions), 2).tobytes()
        signature = r.command_signature("dispatch-rays")
    else:
        item, words = (
            IndirectArgument(IndirectKind.DISPATCH_RAYS, tables=ShaderTables(**tables)),
            b"",
        )
        signature = r.command_signature(item)
    r.execute_indirect(signature, r.buffer(words + np.uint32([*size, 0]).tobytes()))
    assert results(r) == EXPECTED


def test_a_shader_record_buffer_is_what_follows_the_identifier():
    r = Recorder()
    source = """
    struct Record { uint a; float b; };
    [[vk::shader_record_ext]] ConstantBuffer<Record> record;
    RWStructuredBuffer<uint> results : register(u0);
    [shader("raygeneration")] void RayGen() { results[0] = record.a; results[1] = record.b; }"""
    pipeline = r.ray_pipeline(source, flags="-spirv")
    r.set_pipeline(pipeline), r.bind(u0=r.buffer(8, name="Results"))
    r.dispatch_rays(1, raygen=r.shader_table(pipeline, ("RayGen", [5], [6.0])))
    assert results(r) == [(5, 6)]


@pytest.mark.parametrize(
    ("options", "thread", "words", "ray", "result"),
    [
        ({"settings": (0, 3, 0)}, 6, "record 3 of the miss table", 6, (0, 0)),
        ({"settings": (0, 0, 1)}, 4, "record 4 of the hit group table", 4, (9, 100)),
        ({"hits": ["Miss", None, None, None]}, 0, "names no group of that kind", 0, (0, 0)),
        ({"max_recursion": 1}, 3, "at depth 2", 3, (43, 5)),
        ({"mirrored": 31, "max_recursion": 99}, 3, "more than 40 deep", 0, (3, 5)),
    ],
)
def test_what_is_undefined_marks_the_result(options, thread, words, ray, result):
    r, tables, size = record(**options)
    with pytest.warns(framestep.CaveatWarning, match=words):
        assert results(r, tables, size)[ray] == result
    [finding] = [each for each in framestep.open(r).findings() if each.kind == "ray-fault"]
    assert finding.invocation.id == (thread, 0, 0)


def test_a_dispatch_without_a_known_raygen_shader_is_skipped():
    r, tables, size = record()
    with pytest.warns(framestep.CaveatWarning, match="no known raygen shader"):
        assert results(r, tables | {"raygen": tables["miss"]}, size) == [(0, 0)] * 7


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("void main() {}", "give it a .shader. attribute"),
        ('[shader("node")] void main() {}', "work graphs"),
        ('[shader("miss")] void main() {}', r"must be void main\(inout payload\)"),
        ('[shader("miss")] void main(inout float p) {}', "must be a struct"),
        ('[shader("raygeneration")] void main() { HitKind(); }', "cannot be used in a raygen"),
        ('[shader("raygeneration")] void main() { RayQuery<0> a, b; a = b; }', "cannot become"),
        ('[shader("raygeneration")] void main() { (RayQuery<0>)0; }', "cannot convert"),
        ('struct P { RayQuery<0> q; }; [shader("miss")] void main(inout P p) {}', "no resource"),
    ],
)
def test_a_wrong_export_is_refused(tmp_path, source, words):
    (tmp_path / "a.hlsl").write_text(source)
    with pytest.raises(CompileError, match=words):
        framestep.compile_hlsl(tmp_path / "a.hlsl", "main", "lib_6_6")


@pytest.mark.skipif(not processor_features(), reason="LLVM keeps these values in a smaller frame")
def test_calls_stop_before_their_frames_would_pass_the_end_of_the_stack(monkeypatch):
    """The shader has few variables, but its values take over 16 KiB."""
    monkeypatch.setattr(dispatching, "_STACK_BYTES", 512 << 10)
    source = f"""
    struct Sum {{ uint depth; uint x; }};
    RWStructuredBuffer<uint> results : register(u0);
    [shader("callable")] void Step(inout Sum sum) {{
        uint x = sum.x;
        {"x += WaveReadLaneAt(x, x) + WaveActiveSum(x);" * 100}
        sum.x = x;
        if (++sum.depth < 38) CallShader(0, sum);
    }}
    [shader("raygeneration")] void RayGen() {{
        Sum sum = {{0, 1}};
        CallShader(0, sum);
        results[0] = sum.depth;
    }}"""
    r = Recorder()
    pipeline = r.ray_pipeline(source, callables="Step")
    r.set_pipeline(pipeline), r.bind(u0=r.buffer(8, name="Results"))
    raygen, callables = (r.shader_table(pipeline, name) for name in ("RayGen", "Step"))
    r.dispatch_rays(1, raygen=raygen, callables=callables)
    with pytest.warns(framestep.CaveatWarning, match="call one another more than"):
        [(depth, _)] = results(r)
    assert 0 < depth < 16
