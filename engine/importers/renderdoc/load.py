"""Opens a RenderDoc capture, or its export."""

from collections.abc import Sequence
from pathlib import Path

from engine.capture.errors import CaptureError
from engine.capture.model import Capture
from engine.importers.renderdoc.recording import VULKAN, Recording


def import_renderdoc(path: Path, pdb_dirs: Sequence[Path] = ()) -> Capture:
    """Reads `NAME.rdc`, or `NAME.zip.xml` with `NAME.zip` beside it. Resource contents stay in the
    file until they are needed. Raises CaptureError."""
    try:
        recording = read_recording(path)
        if recording.driver == VULKAN:
            from engine.importers.renderdoc.vulkan.frame import translate_vulkan

            return translate_vulkan(recording)
        from engine.importers.renderdoc.d3d11.frame import translate_d3d11

        return translate_d3d11(recording, pdb_dirs)
    except OSError as error:
        raise CaptureError(f"{path.name} cannot be read: {error.strerror}") from error


def read_recording(path: Path) -> Recording:
    if path.suffix.lower() == ".xml":
        from engine.importers.renderdoc.zip_xml import read_zip_xml

        return read_zip_xml(path)
    from engine.importers.renderdoc.rdc import read_rdc

    return read_rdc(path)
