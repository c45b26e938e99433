"""Reads a vkd3d `.shader_test` file, as a Direct3D 12 runner with DXC sees it."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from framestep import AddressMode, Comparison, Filter, Format, Reduction, Sampler
from tests.conformance.numbers import parse_array
from tests.conformance.score import CannotRun

_TAGS = {"d3d12"}
_DIRECT3D_9 = {"clip-planes", "fog", "point-size"}
_QUALIFIER = re.compile(r"\s*(todo|bug|if|fail|notimpl)\b(?:\(([^)]*)\))?")
_OPTIONS = {"row-major": "-Zpr", "column-major": "-Zpc", "backcompat": "-Gec"}


class Section(NamedTuple):
    line: int
    heading: str
    lines: list[tuple[int, str]]

    @property
    def text(self):
        return "".join(f"{line}\n" for _, line in self.lines)


def sections(text):
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("["):
            found.append(Section(number, line.strip()[1:-1], []))
        elif found and line.strip() and not line.startswith("%"):
            found[-1].lines.append((number, line))
    return found


@dataclass
class Requirements:
    model: float = 6.0
    applies: bool = True
    flags: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, section):
        self, below, options = cls(), float("inf"), []
        for _, line in section.lines:
            match line.split():
                case ["shader", "model", ">=", model]:
                    self.model = max(self.model, float(model))
                case ["shader", "model", "<", model]:
                    below = min(below, float(model))
                case ["options:", *names]:
                    options = [flag for name, flag in _OPTIONS.items() if name in names]
                case ["native-16-bit"]:
                    self.flags.append("-enable-16bit-types")
                case [capability] if capability in _DIRECT3D_9:
                    self.applies = False
        self.applies &= self.model < below
        self.flags += options
        return self

    def profile(self, stage):
        return f"{stage}_{self.model:.1f}".replace(".", "_")

    def holds(self, condition):
        """For a condition such as `sm>=4 & sm<6 | !glsl`."""
        alternatives = (option.split("&") for option in condition.split("|"))
        return any(all(self._term(term.strip()) for term in terms) for terms in alternatives)

    def _term(self, term):
        if match := re.fullmatch(r"sm(>=|<)([\d.]+)", term):
            return (self.model >= float(match[2])) == (match[1] == ">=")
        return (term.removeprefix("!") in _TAGS) != term.startswith("!")

    def qualifiers(self, text):
        """Whether each leading qualifier holds, and the text after them."""
        found = []
        while match := _QUALIFIER.match(text):
            found.append((match[1], match[2] is None or self.holds(match[2])))
            text = text[match.end() :]
        return found, text.strip()


def parse_format(name):
    """The format, and the size of its texel."""
    name = name.removesuffix("-shadow")
    size = sum(map(int, re.findall(r"\d+", name))) // 8
    return Format[name.upper().replace("-", "_")], size


def parse_comparison(words):
    return Comparison["_".join(word.upper() for word in words if word.isalpha())]


def parse_sampler(section):
    state = dict.fromkeys(("min_filter", "mag_filter", "mip_filter"), Filter.POINT)
    state |= dict.fromkeys(("address_u", "address_v", "address_w"), AddressMode.CLAMP)
    for _, line in section.lines:
        match line.split():
            case ["filter", *names]:
                stages = zip(("min", "mag", "mip"), names, strict=True)
                state |= {f"{stage}_filter": Filter[name.upper()] for stage, name in stages}
            case ["address", *names]:
                axes = zip("uvw", names, strict=True)
                state |= {f"address_{axis}": AddressMode[name.upper()] for axis, name in axes}
            case ["comparison", *words]:
                state |= {"reduction": Reduction.COMPARISON, "comparison": parse_comparison(words)}
            case _:
                raise CannotRun(f"unknown sampler directive: {line}")
    return Sampler(**state)


@dataclass
class Resource:
    shape: str = "buffer"
    size: tuple[int, ...] = ()
    format: Format = Format.R32G32B32A32_FLOAT
    texel_size: int = 16
    stride: int = 0
    levels: int = 1
    data: bytes = b""

    @classmethod
    def parse(cls, section):
        self = cls(format=Format.D32_FLOAT, texel_size=4) if section.heading == "dsv" else cls()
        for _, line in section.lines:
            match re.findall(r"[^\s(),]+", line.partition("%")[0]):
                case ["format", name]:
                    self.format, self.texel_size = parse_format(name)
                case ["stride", stride]:
                    self._set_stride(int(stride))
                case ["size", shape, *size]:
                    self.shape, self.size = shape, tuple(map(int, size))
                    if self.shape == "counter_buffer":
                        self._set_stride(4)
                case ["levels", levels]:
                    self.levels = int(levels)
                case words:
                    self.data += b"".join(map(_word, words))
        return self

    def _set_stride(self, stride):
        self.format, self.stride, self.texel_size = Format.UNKNOWN, stride, stride


def _word(text):
    """A number is a float only if it has a point."""
    return parse_array([text], np.float32 if "." in text else np.uint32).tobytes()
