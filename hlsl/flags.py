"""DXC's and FXC's command lines as `Options`."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from hlsl.options import Options
from hlsl.syntax.vocabulary import words

_SWITCHES: dict[str, tuple[str, bool]] = {
    "Zpr": ("row_major", True),
    "Zpc": ("row_major", False),
    "enable-16bit-types": ("native_16bit", True),
    "flegacy-macro-expansion": ("legacy_macros", True),
    "flegacy-resource-reservation": ("legacy_reservation", True),
    "spirv": ("spirv", True),
}
_WITH_VALUE = ("HV", "E", "T", "D", "I")
# Flags that mean nothing to us but take a separate value, which could look like a flag.
_IGNORED_WITH_VALUE = words(
    "Fo Fd Fe Fh Fc Fi Fre Frs Fsh Fx Vn MF auto-binding-space default-linkage denorm encoding"
    " exports rootsig-define setprivate setrootsignature validator-version"
)
_LANGUAGES = {"2016": 2016, "2017": 2017, "2018": 2018, "2021": 2021, "202x": 2029}
_FXC_MODELS = ("1", "2", "3", "4", "5")


def parse_flags(arguments: Iterable[str], base: Options | None = None) -> Options:
    """`base` changed by these arguments. Those that cannot affect a result are skipped.

    A profile below Shader Model 6 means FXC, and so the older language rules unless `-HV` is given.
    Raises ValueError for a flag that lacks its value, or an unknown language version.
    """
    base = base or Options()
    changes: dict[str, Any] = {"defines": base.defines, "includes": base.includes}
    for flag, value in _flags(iter(arguments)):
        if flag in _SWITCHES:
            field, state = _SWITCHES[flag]
            changes[field] = state
        elif flag == "HV":
            if value not in _LANGUAGES:
                raise ValueError(f"unknown HLSL version '{value}': use 2016, 2017, 2018 or 2021")
            changes["language"] = _LANGUAGES[value]
        elif flag in ("D", "I"):
            changes["defines" if flag == "D" else "includes"] += (value,)
        else:
            changes["entry" if flag == "E" else "profile"] = value
    if is_fxc_profile(changes.get("profile", "")):
        changes.setdefault("language", 2018)
    return replace(base, **changes)


def is_fxc_profile(profile: str) -> bool:
    """Whether a profile is below Shader Model 6, which only FXC compiles."""
    return profile.partition("_")[2].startswith(_FXC_MODELS)


def takes_value(argument: str) -> bool:
    """Whether the next argument is this flag's value."""
    name = argument[1:].removeprefix("-")
    return argument.startswith(("-", "/")) and (name in _WITH_VALUE or name in _IGNORED_WITH_VALUE)


def _flags(arguments: Iterator[str]) -> Iterator[tuple[str, str]]:
    for argument in arguments:
        if not argument.startswith(("-", "/")):
            continue
        name = argument[1:].removeprefix("-")
        if name in _SWITCHES:
            yield name, ""
        elif name in _IGNORED_WITH_VALUE:
            next(arguments, None)
        elif flag := next((f for f in _WITH_VALUE if name.startswith(f)), None):
            value = name.removeprefix(flag).lstrip(" =") or next(arguments, None)
            if value is None:
                raise ValueError(f"{argument} needs a value")
            is_a_path = argument[0] == "/" and flag in "ET" and "/" in name  # /Temp/a.hlsl
            if not is_a_path:
                yield flag, value.strip('"') if flag == "I" else value
