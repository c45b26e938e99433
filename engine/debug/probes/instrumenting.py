"""Copies of shaders that report on themselves, for questions about a whole draw or dispatch.

A probe gives each invocation a few U32 *reports*. A vertex or pixel shader hands them to an
observer as extra outputs, and a shader of groups passes them to the same code as it ends.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any, NamedTuple, Protocol

from msgspec import structs

from engine.debug.probes.coverage import passes_tests
from engine.pipeline.inputs import ShaderCode
from engine.pipeline.observer import FragmentWave, Observer, SampleOutcome, VertexWave
from hlsl.abi import DESCRIPTOR, Access, Launch, shader_signature
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.debug_info import Discard, ThreadId
from hlsl.ir.machine import Routine
from hlsl.ir.nodes import Function, Value, Variable, walk
from hlsl.ir.ops import Op
from hlsl.ir.records import Record
from hlsl.ir.rewrite import Rewriter
from hlsl.ir.types import BOOL, U32
from hlsl.options import MESH_STAGES, PRIMITIVE_STAGES, THREAD_STAGES, Stage
from hlsl.reflection import Parameter, Reflection, Scalar

_SEMANTIC = "FRAMESTEP_PROBE"


class Who(NamedTuple):
    """U32s. A pixel is (x, y, layer), a vertex is (position, 0, instance), and an invocation that
    takes a primitive is (part, position, instance). A mesh thread's `instance` is its parent,
    and a ray's `call` is its shader's index among those of the dispatch."""

    stage: Stage
    call: Value
    x: Value
    y: Value
    z: Value
    instance: Value
    primitive: Value


@dataclass(frozen=True)
class Collector(Observer, ABC):
    """Takes the reports of the fragments that pass their tests, or with `every_fragment` of all."""

    serial: bool = field(default=False, repr=False)
    every_fragment: bool = False
    every_index: bool = False

    @abstractmethod
    def collect(self, b: Builder, who: Who, reports: Sequence[Value]) -> None:
        """The active lanes are the invocations."""

    def vertices_done(self, b: Builder, wave: VertexWave, results: Sequence[Value]) -> None:
        if reports := _reports(wave.reflection, results):
            zero = b.constant(U32, 0)
            place = wave.place.call, wave.position, zero, wave.instance
            if wave.stage in PRIMITIVE_STAGES:
                place = wave.place.call, wave.part, wave.position, wave.instance
            self.collect(b, Who(wave.stage, *place, zero, zero), reports)

    def fragments_done(
        self,
        b: Builder,
        wave: FragmentWave,
        results: Sequence[Value],
        outcomes: Sequence[SampleOutcome],
    ) -> None:
        if wave.reflection and (reports := _reports(wave.reflection, results)):
            counted = b.constant(BOOL, False)
            for each in outcomes:
                counted |= each.covered if self.every_fragment else passes_tests(each)
            place = wave.place.call, wave.x, wave.y, wave.layer
            with b.if_(counted):
                self.collect(b, Who(Stage.PIXEL, *place, wave.instance, wave.primitive), reports)


def _reports(reflection: Reflection, results: Sequence[Value]) -> Sequence[Value]:
    count = sum(row.semantic == _SEMANTIC for row in reflection.outputs)
    return results[len(results) - count :]


def sites_of(function: Function) -> list[Value]:
    """The places that a report can name: its marks. Site n is item n - 1, and 0 is none."""
    return [node for node in walk(function.body) if type(node) is Value and node.op is Op.MARK]


class Instrument:
    """Adds instructions to a probe. It is made where the shader starts."""

    def __init__(self, probe: "Probe") -> None:
        self.probe = probe
        self.b = probe.b

    def before(self, old: Value) -> None:
        pass

    def after(self, old: Value, new: Value) -> None:
        pass

    def finish(self, results: Sequence[Value]) -> Sequence[Value]:
        """Its reports, given the shader's results."""
        return ()


class Recipe(Protocol):
    """Its `repr` decides what it adds to a shader, so that the native code can be cached."""

    @property
    def reports(self) -> int: ...

    def instruments(self, probe: "Probe") -> Sequence[Instrument]: ...


class Probe(Rewriter):
    def __init__(self, function: Function, reflection: Reflection) -> None:
        super().__init__(function, Builder(function.name, shader_signature(reflection)))
        self.reflection = reflection
        self.site = 0  # That of the latest mark.
        self.descriptors = self.b.parameters[0]
        self.thread_id = [self.b.variable(U32) for _ in range(3)]
        self.discarded = self.b.variable(BOOL, False)  # From then on it only helps its quad.
        self._is_thread = self.b.variable(BOOL, False)
        self._instruments: Sequence[Instrument] = ()

    def equip(self, recipe: Recipe) -> None:
        self._instruments = recipe.instruments(self)

    def reports(self, results: Sequence[Value] = ()) -> list[Value]:
        return [report for each in self._instruments for report in each.finish(results)]

    def build(self, recipe: Recipe, collector: Collector, place: int = 0) -> Function:
        b, stage = self.b, self.reflection.stage
        self.equip(recipe)
        results = self.inline(b.parameters)
        reports = self.reports(results)
        if stage not in THREAD_STAGES:
            return self.finish([*results, *reports])
        parent = zero = b.constant(U32, 0)
        call = b.constant(U32, place)
        if stage in MESH_STAGES:
            launch = Launch(*b.parameters[2:])
            call, parent = launch.call, launch.parent
        x, y, z = (each.get() for each in self.thread_id)
        with b.if_(self._is_thread.get()):
            collector.collect(b, Who(stage, call, x, y, z, parent, zero), reports)
        return self.finish(results)

    def copy(self, old: Value) -> Value:
        self.site += old.op is Op.MARK
        for instrument in self._instruments:
            instrument.before(old)
        return super().copy(old)

    def after(self, old: Value, new: Value) -> None:
        if type(old.detail) is Discard:
            self.discarded.set(self.discarded.get() | new.operands[0])
        elif type(old.detail) is ThreadId:
            self._is_thread.set(True)
            for variable, value in zip(self.thread_id, new.operands, strict=True):
                variable.set(value)
        for instrument in self._instruments:
            instrument.after(old, new)

    def translate(self, old: Any) -> Any:
        """The copy of a variable or a value."""
        return self.variables[old] if isinstance(old, Variable) else self.new(old)

    def descriptor(self, handle: Value) -> Record:
        return Record(DESCRIPTOR, self.descriptors, handle)

    def access(self, access: Access, view: Value, sampler: Value, *operands: Value) -> list[Value]:
        """Calls an access routine. The handles need not be uniform."""
        b, signature = self.b, access.signature
        results = [b.variable(port.type) for port in signature.results]
        with b.each_distinct(view, sampler) as handles:
            key = access.key(*(self.descriptor(handle)["variant"] for handle in handles))
            values = b.call(key, signature, self.descriptors, *handles, *operands)
            for result, value in zip(results, values, strict=True):
                result.set(value)
        return [result.get() for result in results]


def passing_reports(reports: int) -> ShaderCode:
    """A pixel shader whose reports are a probed vertex shader's: the first as it is, and the others
    as floats across the primitive."""
    rows = report_rows(reports)
    inputs = (rows[0], *(structs.replace(row, scalar=Scalar.FLOAT) for row in rows[1:]))
    reflection = Reflection(Stage.PIXEL, (), inputs, rows)

    def build() -> Function:
        b = Builder("reports", shader_signature(reflection))
        live, *values = b.parameters[2:]
        return b.finish(live, *(value.bitcast(U32) for value in values), lanes=reflection.lanes)

    return ShaderCode(reflection, Routine(build, f"passing {reports} reports"))


def report_rows(count: int) -> tuple[Parameter, ...]:
    return tuple(Parameter("", _SEMANTIC, number, Scalar.UINT, 1) for number in range(count))


def probed(
    code: ShaderCode, marked: Function, recipe: Recipe, collector: Collector, place: int = 0
) -> ShaderCode:
    """`marked` is the same shader with its debug marks, and `place` its index among those of a
    dispatch."""
    reflection = code.reflection
    if reflection.stage not in THREAD_STAGES:
        outputs = reflection.outputs + report_rows(recipe.reports)
        reflection = structs.replace(reflection, outputs=outputs)
    identity = code.routine.identity and f"{recipe!r} {collector!r} {place} {code.routine.identity}"
    routine = Routine(lambda: Probe(marked, reflection).build(recipe, collector, place), identity)
    return replace(code, reflection=reflection, routine=routine)
