"""`dataclass`, with each method written when it is first used.

The standard decorator compiles up to six methods for each class, which is a third of the time that
our modules take to import. Few of those are ever called.
"""

import dataclasses
from collections.abc import Callable
from copy import copy
from dataclasses import MISSING, make_dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

# The option that makes the standard library write each method.
_OPTIONS = {"__init__": "init", "__repr__": "repr", "__eq__": "eq", "__hash__": "unsafe_hash"}
_PICKLING = ("__getstate__", "__setstate__")  # It adds these to a frozen class with slots.


class _Unwritten:
    """Stands in for a method, and puts the real one in its own place."""

    def __init__(self, owner: type, name: str, frozen: bool) -> None:
        self._owner, self._name, self._frozen = owner, name, frozen

    def __get__(self, instance: object, kind: type | None = None) -> Any:
        method = self._initializer() if self._name == "__init__" else self._borrowed()
        setattr(self._owner, self._name, method)
        return method.__get__(instance, kind)

    def _initializer(self) -> Any:
        """Every class that is used needs one, and a twin would take five times as long."""
        fields, parameters, lines = dataclasses.fields(self._owner), ["self"], ["pass"]
        scope: dict[str, Any] = {"_MISSING": MISSING, "_assign": object.__setattr__}
        for each in sorted(fields, key=lambda each: each.kw_only is True):
            if each.init and each.kw_only and "*" not in parameters:
                parameters.append("*")
            is_made = each.default_factory is not MISSING
            scope[default := f"_default_{each.name}"] = each.default
            scope[factory := f"_make_{each.name}"] = each.default_factory
            if not each.init:
                value = f"{factory}()" if is_made else default
            elif is_made or each.default is not MISSING:
                parameters.append(f"{each.name}={default}")
                value = f"{factory}() if {each.name} is _MISSING else " * is_made + each.name
            else:
                parameters.append(value := each.name)
            if each.init or is_made or each.default is not MISSING:
                assignment = "_assign(self, '{}', {})" if self._frozen else "self.{} = {}"
                lines.append(assignment.format(each.name, value))
        lines += ["self.__post_init__()"] * hasattr(self._owner, "__post_init__")
        exec(f"def __init__({', '.join(parameters)}): {'; '.join(lines)}", scope)
        method = scope["__init__"]
        method.__qualname__ = f"{self._owner.__qualname__}.__init__"
        method.__annotations__ = {each.name: each.type for each in fields if each.init}
        return method

    def _borrowed(self) -> Any:
        """The standard library writes it, for a twin with the same fields and just this method."""
        owner, name = self._owner, self._name
        options: dict[str, Any] = {option: method == name for method, option in _OPTIONS.items()}
        options |= dict.fromkeys(("frozen", "slots"), name in _PICKLING)
        fields = [(each.name, each.type, copy(each)) for each in dataclasses.fields(owner)]
        members = {"__doc__": name}
        return vars(make_dataclass(owner.__name__, fields, namespace=members, **options))[name]


def _refusing(owner: type, name: str, verb: str) -> Callable[..., None]:
    def refuse(self: Any, attribute: str, *value: object) -> None:
        if type(self) is owner or attribute in self.__dataclass_fields__:
            raise dataclasses.FrozenInstanceError(f"cannot {verb} field {attribute!r}")
        getattr(super(owner, self), name)(attribute, *value)

    return refuse


def _dataclass(
    cls: Any = None,
    *,
    frozen: bool = False,
    eq: bool = True,
    repr: bool = True,
    slots: bool = False,
    kw_only: bool = False,
) -> Any:
    if cls is None:
        return partial(_dataclass, frozen=frozen, eq=eq, repr=repr, slots=slots, kw_only=kw_only)
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or it would get its signature, which is slow.
    cls = dataclasses.dataclass(init=False, repr=False, eq=False, slots=slots, kw_only=kw_only)(cls)
    wanted = {"__init__": True, "__repr__": repr, "__eq__": eq, "__hash__": eq and frozen}
    for name, is_wanted in (wanted | dict.fromkeys(_PICKLING, frozen and slots)).items():
        if is_wanted and vars(cls).get(name) is None:
            setattr(cls, name, _Unwritten(cls, name, frozen))
    if eq and "__hash__" not in vars(cls):
        cls.__hash__ = None
    if frozen:
        cls.__setattr__ = _refusing(cls, "__setattr__", "assign to")
        cls.__delattr__ = _refusing(cls, "__delattr__", "delete")
    return cls


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
else:
    dataclass = _dataclass
