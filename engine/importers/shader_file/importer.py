"""Opens a shader file. What is bound follows from its text, so an edit may need another capture."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cachetools import LRUCache
from msgspec.structs import replace

from engine.capture.errors import CaptureError
from engine.capture.includes import SHADER_FILE_ORIGIN, absolute, read_tree
from engine.capture.model import Capture
from engine.capture.pipelines import ShaderSource
from engine.capture.values import Member, find_constant
from engine.importers.shader_file.entries import choose_entry
from engine.importers.shader_file.scene import Inputs, Needs, record_scene
from hlsl.compiler import Compiled, compile_shader
from hlsl.diagnostics import CompileError
from hlsl.flags import parse_flags
from hlsl.lower.defaults import initial_values
from hlsl.options import Options, Stage
from hlsl.reflection import Reflection, Shape
from hlsl.sources import DiskSources
from hlsl.syntax.preprocessor import run_preprocessor

_Defines = Mapping[str, str | None]

_DECLARED = re.compile(r"\w[\s>,]+(\w+)(?=\s*[;:\[,{])")
_KEPT = 4
_PREFIXES = {Stage.VERTEX: "vs", Stage.PIXEL: "ps", Stage.COMPUTE: "cs"}


class ShaderFile:
    """`flags` are DXC's. Raises CaptureError; a shader that does not compile still opens."""

    def __init__(
        self, path: Path, flags: Sequence[str], inputs: Inputs, encoding: str | None = None
    ) -> None:
        self._main = absolute(path)
        self._inputs = inputs
        self._encoding = encoding
        self._disk = DiskSources(encoding)
        self._options = self._resolve_options(flags)
        run_preprocessor(self._main, self._disk, self._options)  # Finds includes that macros name.
        self._tree = read_tree(path, self._options.includes, self._disk)
        self.root = self._tree.root
        self._captures: LRUCache[tuple[Needs, tuple[str, ...]], Capture] = LRUCache(_KEPT)
        self._lock = threading.Lock()
        needs = self._find_needs({}, {})
        if needs:
            self._check_names(needs.reflection)
        self._needs = needs or Needs(Reflection(self._stage, (), (), ()))
        self._asked: tuple[Mapping[str, str], _Defines] = ({}, {})
        self.capture = self._capture()

    def capture_for(
        self,
        texts: Mapping[str, str],
        defines: _Defines,
        compiled_in: Callable[[Capture], Compiled | None],
    ) -> Capture:
        """A capture of the original files, with all bound that these texts of them read.

        It is the same object for as long as that does not change. Texts that do not compile
        get the bindings of the last that did. `compiled_in` compiles them as a capture's replay
        will, which then need not do so again.
        """
        with self._lock:
            if self._asked != (texts, defines):
                self._needs = self._find_needs(texts, defines, compiled_in) or self._needs
                self._asked = (texts, defines)
            return self._capture()

    def local_path(self, key: str) -> Path | None:
        """None for a file that framestep wrote."""
        paths = list(self._disk.originals)  # Another thread may be adding to them.
        return next((Path(path) for path in paths if self._tree.key(path) == key), None)

    def outside_includes(self) -> list[Path]:
        """Those that lie in neither the shader's folder nor an -I folder, with links followed."""
        main = Path(self._main)
        folders = (main.parent, main.resolve().parent, *map(Path, self._options.includes))
        allowed = [folder.resolve() for folder in folders]
        files = (Path(path).resolve() for path in list(self._disk.originals))
        return [file for file in files if not any(map(file.is_relative_to, allowed))]

    def _resolve_options(self, flags: Sequence[str]) -> Options:
        try:
            options = parse_flags(flags, Options(entry="", profile=""))
        except ValueError as error:
            raise CaptureError(str(error)) from None
        wanted = next((s for s, p in _PREFIXES.items() if options.profile.startswith(p)), None)
        if options.profile and not wanted:
            raise CaptureError(f"cannot run a {options.profile} shader: only vs, ps and cs run")
        includes = tuple(map(absolute, options.includes))
        wanted = wanted or (Stage.COMPUTE if self._inputs.groups else None)
        guess = options.profile or f"{_PREFIXES[wanted or Stage.PIXEL]}_6_6"
        probe = replace(options, profile=guess, includes=includes)
        entry, stage = choose_entry(self._main, self._disk, probe, options.entry or None, wanted)
        self._stage = wanted if wanted and options.profile else stage
        if self._stage not in _PREFIXES:
            raise CaptureError(
                f"only vs, ps and cs run alone, and {entry} is for the {stage} stage: record a "
                "frame with framestep.Recorder, or check it with `framestep compile`"
            )
        if self._inputs.groups and self._stage != Stage.COMPUTE:
            raise CaptureError(
                f"--dispatch is for compute shaders, and {entry} is a {stage} shader"
            )
        return replace(probe, entry=entry, profile=options.profile or f"{stage.prefix}_6_6")

    def _find_needs(
        self,
        texts: Mapping[str, str],
        defines: _Defines,
        compiled_in: Callable[[Capture], Compiled | None] | None = None,
    ) -> Needs | None:
        """None if the shader does not compile."""
        edited, options = DiskSources(self._encoding), self._options.with_defines(defines)
        edited.files = {
            path: texts.get(self._tree.key(path), text) for path, text in self._disk.files.items()
        }
        run_preprocessor(self._main, edited, options)
        for path in edited.originals:  # Includes that an edit has added.
            self._disk.read(path)
        compiled = None
        if compiled_in:
            compiled = compiled_in(self._capture())
        else:
            with suppress(CompileError):
                compiled = compile_shader(self._main, edited, options)
        return Needs(compiled.reflection, initial_values(compiled)) if compiled else None

    def _capture(self) -> Capture:
        files = {self._tree.key(path): data for path, data in self._disk.originals.items()}
        key = (self._needs, tuple(files))
        if (capture := self._captures.get(key)) is None:
            options = replace(self._options, includes=self._tree.includes)
            source = ShaderSource(self._tree.main, tuple(files), options)
            capture = record_scene(source, files, self._needs, self._inputs)
            capture = replace(capture, origin=SHADER_FILE_ORIGIN)
            self._captures[key] = capture
        return capture

    def _check_names(self, reflection: Reflection) -> None:
        """A name that the source declares but never reads may be set, to no effect."""
        declared = set(_DECLARED.findall("\n".join(self._disk.files.values())))
        buffers = {
            b.name: b.element
            for b in reflection.bindings
            if b.shape == Shape.CONSTANTS and b.element
        }
        members = {part.name for item in buffers.items() for part in Member(*item).parts()}
        unread = declared - members - set(buffers)
        for path in self._inputs.values:
            found = any(find_constant(name, layout, path) for name, layout in buffers.items())
            if not found and re.split(r"[.\[]", path)[0] not in unread:
                raise CaptureError(f"--set: the shader has no constant {path}{_among(members)}")
        textures = {b.name for b in reflection.bindings if b.shape.name.startswith("TEXTURE")}
        for name in self._inputs.textures.keys() - textures - declared:
            raise CaptureError(f"--texture: the shader has no texture {name}{_among(textures)}")


def _among(names: set[str]) -> str:
    return f"; it reads {', '.join(sorted(names))}" if names else ""
