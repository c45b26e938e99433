"""The helpers that share a native call."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from hlsl.ir.native import crew
from hlsl.ir.native.crew import SharedCall

Function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)


@pytest.fixture(autouse=True, params=["as this machine has it", "from LLVM"])
def _either_code(request, monkeypatch):
    if request.param == "from LLVM":
        monkeypatch.setattr(crew.direct, "processor_features", lambda: None)
    monkeypatch.setattr(crew, "_idle", [])
    monkeypatch.setattr(crew, "_code", cache(crew._code.__wrapped__))


def address(function):
    return ctypes.cast(function, ctypes.c_void_p).value


def test_every_helper_makes_the_call_and_is_waited_for():
    meeting, calls = threading.Barrier(4, timeout=60), []

    @Function
    def meet(*arguments):
        meeting.wait()
        calls.append((threading.get_ident(), arguments))

    for first in range(1, 4):
        calls.clear()
        SharedCall(address(meet), first, 9, threads=4).join()
        assert len(set(calls)) == 4
        assert {arguments for _, arguments in calls} == {(first, 9)}


def test_helpers_begin_before_their_leader_joins():
    begun = threading.Event()
    function = Function(lambda *_: begun.set())
    call = SharedCall(address(function), 0, 0, threads=2)
    assert begun.wait(60)
    call.join()


def test_no_helper_is_left_with_an_earlier_call():
    def lead(number):
        running, late = [0], []
        function = Function(lambda turn, _: running == [turn] or late.append(turn))
        for running[0] in range(number, number + 200):
            SharedCall(address(function), running[0], 0, threads=3).join()
        return late

    with ThreadPoolExecutor(2) as leaders:
        assert list(leaders.map(lead, (1, 1000))) == [[], []]


def test_the_leaders_code_stays_loaded_when_another_leader_replaces_it():
    calls = []

    @Function
    def replace(first, _):
        crew._code.cache_clear()
        calls.append(first)

    SharedCall(address(replace), 7, 0, threads=2).join()
    assert set(calls) == {7}
