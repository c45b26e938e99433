"""Image files as arrays."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.errors import CaptureError

MAX_SIDE = 16384
# Pillow goes by contents, and would hand a PostScript file to Ghostscript.
_PICTURE_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "DDS", "TIFF", "WEBP", "PPM", "QOI", "PSD", "TGA")


def read_image(path: Path) -> NDArray[Any]:
    """Height × width × 4: uint8 from a file of 8-bit channels, else float32."""
    reader = {".npy": _read_npy, ".exr": _read_exr}.get(path.suffix.lower(), _read_picture)
    try:
        array = reader(path)
    except CaptureError:
        raise
    except Exception as error:  # Each decoder has errors of its own, and documents few of them.
        cause = getattr(error, "strerror", None) or error
        raise CaptureError(f"cannot read the image {path}: {cause}") from error
    array = array[..., np.newaxis] if array.ndim == 2 else array
    if array.ndim != 3 or not 0 < array.shape[2] <= 4 or array.dtype.kind not in "fiu":
        raise CaptureError(f"{path} holds {array.dtype} of shape {array.shape}, not an image")
    _check_size(path, array.shape[:2])
    as_bytes = array.dtype == np.uint8
    rgba = np.zeros((*array.shape[:2], 4), np.uint8 if as_bytes else np.float32)
    rgba[..., 3] = 255 if as_bytes else 1
    rgba[..., : array.shape[2]] = array
    return rgba


def openexr() -> ModuleType:
    try:
        import OpenEXR
    except ImportError:
        raise CaptureError("EXR files need the exr extra: pip install OpenEXR") from None
    module: ModuleType = OpenEXR
    return module


def _check_size(path: Path, sides: Sequence[int]) -> None:
    if not 0 < min(sides) <= max(sides) <= MAX_SIDE:
        raise CaptureError(f"{path}: each side of an image must be from 1 to {MAX_SIDE} pixels")


def _read_npy(path: Path) -> NDArray[Any]:
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def _read_exr(path: Path) -> NDArray[Any]:
    low, high = openexr().File(str(path), header_only=True).header()["dataWindow"]
    _check_size(path, [int(end) - int(start) + 1 for start, end in zip(low, high, strict=True)])
    channels = openexr().File(str(path)).channels()
    name = next((name for name in ("RGBA", "RGB") if name in channels), next(iter(channels)))
    return np.asarray(channels[name].pixels)


def _read_picture(path: Path) -> NDArray[Any]:
    from PIL import Image, UnidentifiedImageError

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            image = Image.open(path, formats=_PICTURE_FORMATS)
        except UnidentifiedImageError:
            raise ValueError(f"it is none of {', '.join(_PICTURE_FORMATS)}, EXR and .npy") from None
        with image:
            _check_size(path, image.size)
            if image.mode.startswith(("I", "F")):
                grey = np.asarray(image, np.float32) / (1 if image.mode == "F" else 65535)
                return np.dstack([grey] * 3)
            return np.asarray(image.convert("RGBA"))
