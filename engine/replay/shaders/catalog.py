"""Each of a capture's shaders under a set of edits: from source, else lifted, else not at all."""

import dataclasses
from collections.abc import Hashable, Sequence
from functools import cached_property, partial

from msgspec import msgpack

from engine.capture.blob import Blob
from engine.capture.edits import Edit, MatchMembers, OverrideDefine, ReplaceShader, ReplaceSource
from engine.capture.errors import CaptureError
from engine.capture.includes import SHADER_FILE_ORIGIN
from engine.capture.model import Capture
from engine.capture.old_edits import options_for_lifted
from engine.capture.pipelines import Shader
from engine.pipeline.inputs import ShaderCode
from engine.replay.job import Job
from engine.replay.shaders.borrowing import slot_of, with_borrowed_slots
from engine.replay.shaders.compilations import Compilation, Compiler, digest
from engine.replay.shaders.moved_members import Move
from engine.replay.shaders.pinned_bindings import follow_names
from engine.replay.shaders.sources import Originals, ShaderFiles, SourceTree
from hlsl.bytecode.profiles import profile_of
from hlsl.classes import dataclass
from hlsl.diagnostics import CompileError, Diagnostic, Severity
from hlsl.options import Options, Stage
from hlsl.processes import Call, pool
from hlsl.reflection import Reflection


@dataclass(frozen=True, eq=False)
class ShaderInfo:
    id: int
    captured: Shader
    main: str | None = None  # The path of the text that runs. None if there is no text at all.
    options: Options | None = None
    compilation: Compilation | None = None
    lifted: bool = False
    note: str = ""  # Why it is lifted, or why it cannot run.
    diagnostics: tuple[Diagnostic, ...] = ()  # With those of captured source that was passed over.
    broken: bool = False  # By an edit. Replaying it raises CompileError.
    moves: tuple[Move, ...] = ()  # The buffers whose members an edit has moved.

    @property
    def stage(self) -> Stage:
        return self.captured.stage

    @property
    def profile(self) -> str | None:
        """What it was compiled for. Lifted text has a profile of our own choosing."""
        if self.captured.bytecode and (self.lifted or self.options is None):
            return profile_of(bytes(self.captured.bytecode.read()))
        return self.options.profile if self.options else None

    @property
    def files(self) -> tuple[str, ...]:
        """The main file, then those that it includes."""
        included = [each.path for each in self.compilation.includes] if self.compilation else []
        return tuple(dict.fromkeys(path for path in (self.main, *included) if path is not None))

    @property
    def reflection(self) -> Reflection | None:
        """None if it cannot run."""
        found = self.compilation.reflection if self.compilation else None
        return found if found and found.stage is self.stage else None

    @cached_property
    def code(self) -> ShaderCode:
        """Raises CompileError or CaptureError if it cannot run."""
        self.require_unbroken()
        if not (self.compilation and self.reflection):
            raise CaptureError(f"{self.stage} shader {self.id} cannot run. {self.note}")
        # Lifted text already shows what the original compiler added.
        flip_y = self.captured.flip_y and not self.lifted
        reciprocal_w = self.captured.reciprocal_w and not self.lifted
        routine = self.compilation.routine
        return ShaderCode(self.reflection, routine, flip_y, reciprocal_w, original=routine)

    @cached_property
    def interface(self) -> bytes:
        """The same for any text that binds and writes the same resources, in groups of one size."""
        self.require_unbroken()
        if self.reflection is None:
            return digest(self.note)
        found = self.reflection
        shape = found.group_size, found.tessellation, found.emission
        return digest(found.bindings, found.writes_memory, shape, self.lifted, self.captured.slots)

    def require_unbroken(self) -> None:
        if self.broken:
            raise CompileError(self.diagnostics)


class Shaders:
    def __init__(
        self,
        originals: Originals,
        compiler: Compiler,
        edits: Sequence[Edit],
        as_captured: dict[int, ShaderInfo] | None = None,
    ) -> None:
        """It shares with those under other edits, in `as_captured`, the shaders that none reach."""
        self.tree = SourceTree(originals, edits)
        self._originals = originals
        self._unedited = SourceTree(originals, ())
        self._compiler = compiler
        self._defines = [edit for edit in edits if isinstance(edit, OverrideDefine)]
        self._by_name = any(edit.by_name for edit in edits if isinstance(edit, MatchMembers))
        self._edits = [
            e for e in edits if isinstance(e, ReplaceSource | OverrideDefine | MatchMembers)
        ]
        self._replaced = {e.shader: e for e in edits if isinstance(e, ReplaceShader)}
        self._loaded: dict[int, ShaderInfo] = {}
        self._as_captured = {} if as_captured is None else as_captured
        self._identity = object()
        self._requested_with: dict[int, int] = {}

    def get(self, shader: int, job: Job) -> ShaderInfo:
        if not self._has(shader):
            captured = self._originals.capture.shaders.get(shader)
            if captured is None:
                raise CaptureError(f"the capture has no shader {shader}")
            pool().wait(self.request_key(shader), partial(self._report_waiting, job))
            found = self._load(shader, captured, job)
            if edit := self._replaced.get(shader):
                found = self._in_place_of(found, edit, job)
            if self._is_as_captured(found):
                found = self._as_captured.setdefault(shader, found)
            self._loaded.setdefault(shader, found)
        return self._loaded[shader]

    def is_compiled(self, number: int) -> bool:
        """Whether `get` is likely to find it in a cache."""
        if self._has(number):
            return True
        source, files = self._originals.capture.shaders[number].source, self._own_files(number)
        if source and files:
            options = source.options
        elif not self._originals.is_lifted(number):
            return False
        elif isinstance(lift := self._originals.lift(number), str):
            return True
        else:
            files, options = [self._originals.lifted_path(number)], lift[1]
        options = self._with_defines(number, options)
        return self._compiler.knows(files[0], files, options, ShaderFiles(self.tree, files))

    def request_key(self, number: int) -> Hashable:
        """`get` waits for the pool's request of this key, if there is one."""
        return self._identity, self._requested_with.get(number, number)

    def share_request(self, numbers: Sequence[int]) -> Hashable:
        """Gives them all one `request_key`."""
        self._requested_with |= dict.fromkeys(numbers, numbers[0])
        return self.request_key(numbers[0])

    def portable(self, numbers: Sequence[int]) -> Call:
        """Compiles them into the disk cache, in any process."""
        whole = self._originals.capture
        files = {path: whole.files[path] for each in numbers for path in self._own_files(each)}
        shaders = {number: whole.shaders[number] for number in numbers}
        part = Capture(whole.api, (), {}, {}, {}, shaders, files, origin=whole.origin)
        packed = msgpack.encode((part, self._edits), enc_hook=lambda blob: bytes(blob.read()))
        return partial(_compile_to_disk, packed, self._originals.encoding, numbers)

    def lifted_so_far(self) -> list[int]:
        """Those without source, and those whose source has been found not to compile."""
        loaded = dict(self._loaded)
        return [
            number
            for number, shader in self._originals.capture.shaders.items()
            if shader.source is None or (number in loaded and loaded[number].lifted)
        ]

    def touched(self) -> list[int]:
        """The shaders that the edits may change."""
        edited = self.tree.edited.keys()
        return [
            number
            for number, shader in self._originals.capture.shaders.items()
            if number in self._replaced
            or any(edit.shader in (None, number) for edit in self._defines)
            or self._originals.lifted_path(number) in edited
            or (shader.source and not edited.isdisjoint((shader.source.main, *shader.source.files)))
        ]

    def _has(self, number: int) -> bool:
        """Whether it is loaded, which takes no work if it was under other edits."""
        if number in self._loaded:
            return True
        known = self._as_captured.get(number)
        if known and self._is_as_captured(known):
            self._loaded.setdefault(number, known)
        return number in self._loaded

    def _is_as_captured(self, found: ShaderInfo) -> bool:
        """Whether it is sure to be the same under these edits as under none."""
        own = self._own_files(found.id)
        return not (
            found.reflection is None
            or (found.lifted and own)  # An edit to any file may make its source compile.
            or self.tree.added  # One may hide a file that it includes.
            or found.id in self._replaced
            or any(edit.shader in (None, found.id) for edit in self._defines)
            or not self.tree.edited.keys().isdisjoint((*own, *found.files))
        )

    def _report_waiting(self, job: Job) -> None:
        job.report("Compiling shaders", len(self._loaded), len(self._originals.capture.shaders))

    def _own_files(self, number: int) -> list[str]:
        """The main file first. Empty if the capture lacks that."""
        source, files = (
            self._originals.capture.shaders[number].source,
            self._originals.capture.files,
        )
        if source is None or source.main not in files:
            return []
        return [path for path in dict.fromkeys((source.main, *source.files)) if path in files]

    def _with_defines(self, number: int, options: Options) -> Options:
        own = (edit for edit in self._defines if edit.shader in (None, number))
        return options.with_defines({edit.name: edit.value for edit in own})

    def _load(self, number: int, shader: Shader, job: Job) -> ShaderInfo:
        source, own = shader.source, self._own_files(number)
        if not (source and own):
            return self._lift(number, shader, shader.missing_source or "It has no source.", (), job)
        found = self._build(number, shader, own, source.options, job)
        if found.reflection or found.broken:
            return found
        why = f"Its source does not compile: {found.note}"
        if not shader.bytecode:
            return dataclasses.replace(found, note=why)
        fallback = self._lift(number, shader, why, found.diagnostics, job)
        return fallback if fallback.lifted else dataclasses.replace(found, note=fallback.note)

    def _in_place_of(self, old: ShaderInfo, edit: ReplaceShader, job: Job) -> ShaderInfo:
        """A buffer that both have is read member by member, by name."""
        self.tree.source(edit.path)  # It knows how to say that the file is gone.

        def compiled(options: Options) -> Compilation:
            files = ShaderFiles(self.tree, [edit.path])
            return self._compiler.compile(edit.path, [edit.path], options, files, job)

        if not (old.options and old.reflection and (before := old.compilation)):
            raise CaptureError(f"{old.stage} shader {old.id} has no names to lend. {old.note}")
        profile = f"{old.options.profile.partition('_')[0]}_6_6"
        options = Options(entry=edit.entry, profile=profile, includes=edit.includes)
        options, moves = follow_names(
            lambda _: before, old.options, compiled, self._with_defines(old.id, options), True
        )
        found, shader = compiled(options), old.captured
        if found.reflection:
            vulkan, recorded = (
                self._originals.capture.api == "Vulkan",
                None if old.lifted else shader,
            )
            known = {b.name: slot_of(b, recorded, vulkan) for b in old.reflection.bindings}
            shader = with_borrowed_slots(shader, known, found.reflection)
        return ShaderInfo(
            old.id,
            shader,
            edit.path,
            options,
            found,
            diagnostics=found.diagnostics,
            broken=found.reflection is None,
            moves=moves,
        )

    def _lift(
        self, number: int, shader: Shader, why: str, earlier: tuple[Diagnostic, ...], job: Job
    ) -> ShaderInfo:
        job.check()
        lift = self._originals.lift(number)
        if isinstance(lift, str):
            note = f"{why} It cannot be lifted: {lift}."
            return ShaderInfo(number, shader, note=note, diagnostics=earlier)
        path = self._originals.lifted_path(number)
        options = options_for_lifted(self.tree.edited.get(path, ""), lift[1])
        found = self._build(number, shader, [path], options, job)
        note = why if found.reflection else f"{why} Its lifted text does not compile: {found.note}"
        diagnostics = found.diagnostics + (() if found.broken else earlier)
        return dataclasses.replace(found, lifted=True, note=note, diagnostics=diagnostics)

    def _build(
        self, number: int, shader: Shader, files: list[str], captured: Options, job: Job
    ) -> ShaderInfo:
        def compiled(tree: SourceTree, options: Options) -> Compilation:
            return self._compiler.compile(files[0], files, options, ShaderFiles(tree, files), job)

        options = self._with_defines(number, captured)
        found = compiled(self.tree, options)
        moves: tuple[Move, ...] = ()
        is_edited = options != captured or bool(self.tree.edited)
        # What is bound for a bare shader follows its edits, until saving it fixes the registers.
        is_bare = self._originals.capture.origin == SHADER_FILE_ORIGIN and not captured.registers
        if is_edited and found.reflection and not is_bare:
            original, edited = partial(compiled, self._unedited), partial(compiled, self.tree)
            options, moves = follow_names(original, captured, edited, options, self._by_name)
            found = edited(options)
        broken, note = False, ""
        if found.reflection is None:
            broken = compiled(self._unedited, captured).reflection is not None
            errors = (each for each in found.diagnostics if each.severity is Severity.ERROR)
            note = str(next(errors, "")).partition("\n")[0] + "."
        elif found.reflection.stage is not shader.stage:
            note = f"{options.entry} is a {found.reflection.stage} shader."
        return ShaderInfo(
            number, shader, files[0], options, found, False, note, found.diagnostics, broken, moves
        )


def _compile_to_disk(packed: bytes, encoding: str | None, numbers: Sequence[int]) -> None:
    from hlsl.ir.native.library import library

    capture, edits = msgpack.decode(
        packed, type=tuple[Capture, list[Edit]], dec_hook=lambda _, data: Blob.of(data)
    )
    shaders = Shaders(Originals(capture, encoding), Compiler(4), edits)
    for number in numbers:
        found = shaders.get(number, Job())
        if found.compilation and found.reflection:
            library(False).assemble_to_disk(found.compilation.routine)
