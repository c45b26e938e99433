"""Finds the registers and static samplers in a shader's `[RootSignature]`."""

import re
from typing import NamedTuple

from framestep import AddressMode, Comparison, Filter, Reduction, Sampler
from tests.conformance.numbers import parse_float

_CLAUSE = re.compile(r"(\w+)\s*\(((?:[^()]|\([^()]*\))*)\)")
_BORDERS = {
    "TRANSPARENT_BLACK": (0, 0, 0, 0),
    "OPAQUE_BLACK": (0, 0, 0, 1),
    "OPAQUE_WHITE": (1,) * 4,
}


class Place(NamedTuple):
    register: str
    space: int


def root_arguments(source):
    """The place of each root parameter (a table's is its first range's), and the samplers."""
    parameters, samplers = [], []
    for name, arguments in _CLAUSE.findall(_signature_text(source)):
        if name.lower() == "rootflags":
            continue
        options = {
            k.lower(): v.upper() for k, v in re.findall(r"(\w+)\s*=\s*([-+.\w]+)", arguments)
        }
        place = Place(re.search(r"\b[btus]\d+", arguments)[0], int(options.get("space", 0)))
        if name.lower() == "staticsampler":
            samplers.append((place, _static_sampler(options)))
        else:
            parameters.append(place)
    return parameters, samplers


def _signature_text(source):
    source = source.replace("\\\n", "")
    attribute = re.search(r'RootSignature\s*\(\s*((?:"[^"]*"\s*)+|\w+)\s*\)', source)
    text = attribute[1] if attribute else ""
    if text.isidentifier():
        text = re.search(rf"#\s*define\s+{text}\b(.*)", source)[1]
    return "".join(re.findall(r'"([^"]*)"', text))


def _static_sampler(options):
    name = options.get("filter", "FILTER_ANISOTROPIC")
    filters = {
        f"{stage.lower()}_filter": Filter[kind]
        for stages, kind in re.findall(r"((?:(?:MIN|MAG|MIP)_)+)(POINT|LINEAR)", name)
        for stage in stages.split("_")[:-1]
    }
    addresses = {
        f"address_{axis}": AddressMode[options.get(f"address{axis}", "WRAP").split("ADDRESS_")[-1]]
        for axis in "uvw"
    }
    return Sampler(
        **filters,
        **addresses,
        anisotropy=int(options.get("maxanisotropy", 16)) if "ANISOTROPIC" in name else 1,
        reduction=Reduction.__members__.get(name.split("_")[1], Reduction.AVERAGE),
        comparison=Comparison[options.get("comparisonfunc", "LESS_EQUAL").split("COMPARISON_")[-1]],
        border=_BORDERS[options.get("bordercolor", "OPAQUE_WHITE").split("COLOR_")[-1]],
        lod_bias=parse_float(options.get("miplodbias", "0").lower()),
        min_lod=parse_float(options.get("minlod", "0").lower()),
        max_lod=parse_float(options.get("maxlod", "1000").lower()),
    )
