"""Our `dataclass` must behave as the standard one does."""

import copy
import dataclasses
import inspect
import itertools
from dataclasses import field

import pytest

from hlsl import classes

OPTIONS = ("frozen", "eq", "repr", "slots", "kw_only")


def family(decorator):
    @decorator
    class Base:
        number: int
        hidden: str = field(default="", compare=False, repr=False)

        def __post_init__(self):
            object.__setattr__(self, "hidden", self.hidden + "!")

    @decorator
    class Child(Base):
        items: tuple = field(default_factory=tuple)
        later: int = field(default=7, init=False)

    @decorator
    class Own(Base):
        def __eq__(self, other):
            return True

        def __repr__(self):
            return "own"

    class Plain(Child):
        pass

    return Plain, Child, Own, Base  # A subclass is the first to use an inherited method.


def outcome(action):
    try:
        return action()
    except Exception as error:
        return type(error), str(error)


def behaviour(kind):
    one, same, other = kind(number=1), kind(number=1, hidden="x"), kind(number=2)
    parameters = inspect.signature(kind).parameters.values()
    actions = [
        lambda: [(p.name, p.kind, p.annotation) for p in parameters],
        lambda: [p.default for p in parameters if p.name != "items"],
        lambda: (kind.__match_args__, hasattr(one, "__dict__")),
        lambda: kind(number=1, items=(2,)).items,
        lambda: kind(),
        lambda: (dataclasses.astuple(one), dataclasses.astuple(copy.copy(same))),
        lambda: dataclasses.astuple(dataclasses.replace(one, number=3)),
        lambda: repr(one).partition(" at 0x")[0],
        lambda: (one == same, one == other, one != other, one == 1),
        lambda: hash(one) == hash(same),
        lambda: kind(5).number,
        lambda: setattr(one, "number", 4),
        lambda: delattr(other, "number"),
    ]
    return list(map(outcome, actions))


@pytest.mark.parametrize("values", list(itertools.product([False, True], repeat=len(OPTIONS))))
def test_it_behaves_as_the_standard_one(values):
    options = dict(zip(OPTIONS, values, strict=True))
    ours, standard = (family(module.dataclass(**options)) for module in (classes, dataclasses))
    assert list(map(behaviour, ours)) == list(map(behaviour, standard))


def test_only_the_methods_that_are_used_are_written():
    @classes.dataclass(frozen=True)
    class Point:
        x: int

    assert Point(1) == Point(1)
    written = {name for name, value in vars(Point).items() if inspect.isfunction(value)}
    assert written - {"__replace__", "__annotate_func__"} == {
        *("__init__", "__eq__", "__setattr__", "__delattr__")
    }
