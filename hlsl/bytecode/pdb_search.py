"""Finds a shader's separate debug file in the folders that the user named."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath

from hlsl.bytecode import msf
from hlsl.bytecode.container import MAGIC, Container
from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.source import EmbeddedSource, dxc_pdb_container, pdb_source

_SUFFIXES = (".pdb", ".lld")


class PdbFolders:
    """Only a file's last name is taken from the shader, so it cannot reach outside the folders."""

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        self._folders = tuple(folders)

    def source_for(self, container: Container) -> EmbeddedSource | None:
        """Looks by the name that the shader gives, then by its hash as a name or in the file.

        Raises BytecodeError if the only file of that name is from another build, or damaged.
        """
        names = (PureWindowsPath(container.pdb_name or "").name, f"{container.hash}.pdb")
        named = [path for name in names for path in self._by_name.get(name.casefold(), ())]
        for path in named:
            if not container.is_dxil or _recorded_hash(path) in (None, container.hash):
                return _read_source(path)
        if container.is_dxil and container.hash in self._by_hash:
            return _read_source(self._by_hash[container.hash])
        if named:
            raise BytecodeError(f"{named[0].name} is from another build of this shader")
        return None

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for folder in self._folders:
            for path in sorted(folder.rglob("*")):
                if path.is_file():
                    found.setdefault(path.name.casefold(), []).append(path)
        return found

    @cached_property
    def _by_hash(self) -> dict[str | None, Path]:
        named = (paths for name, paths in self._by_name.items() if name.endswith(_SUFFIXES))
        return {_recorded_hash(path): path for paths in named for path in paths}


def _read_source(path: Path) -> EmbeddedSource | None:
    try:
        return pdb_source(path.read_bytes())
    except (OSError, BytecodeError) as error:
        raise BytecodeError(f"cannot read {path.name}: {error}") from error


def _recorded_hash(path: Path) -> str | None:
    """The hash of the shader that a DXC PDB describes. FXC's record none."""
    try:
        data = path.read_bytes()
        if data.startswith(MAGIC):
            container = Container.parse(data)
            return container.hash if "HASH" in container.parts else None
        streams = msf.read_streams(data)
        return streams[msf.INFO_STREAM][12:28].hex() if dxc_pdb_container(streams) else None
    except (OSError, BytecodeError):
        return None
