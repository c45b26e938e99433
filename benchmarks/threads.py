"""How a replay scales with threads, and where the time goes that they do not share.

python -m benchmarks.threads FOLDER [SCENE...] [--threads 16]

The scenes are the .rdc files in the folder. Under each, a row is one native routine, or the Python
around them all. `Busy` is processor time over elapsed time: where it is short of the thread count,
threads wait, and where it is not but the gain is, they slow each other down. The last rows
are frames of its own, whose writes must keep their order.
"""

import argparse
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

from benchmarks.ordered import ordered_frames
from benchmarks.timing import empty_cache, median_ms, print_table, replay_anew, warmed_up
from engine.capture.model import Capture
from engine.importers.containers.rdc.load import import_renderdoc
from engine.replay import Replay, Settings
from hlsl.ir.builder import Builder
from hlsl.ir.jit import Jit
from hlsl.ir.machine import Routine
from hlsl.ir.native.crew import SharedCall
from hlsl.ir.types import Signature

T = TypeVar("T")
_WHOLE, _REST = "The whole replay", "  Python, clears and copies"


@dataclass
class _Spent:
    calls: int = 0
    elapsed: float = 0.0  # In ms.
    processor: float = 0.0

    def on(self, action: Callable[[], T]) -> T:
        elapsed, processor = time.perf_counter(), time.process_time()
        result = action()
        self.calls += 1
        self.elapsed += 1000 * (time.perf_counter() - elapsed)
        self.processor += 1000 * (time.process_time() - processor)
        return result


def _one_replay(replay: Replay) -> dict[str, _Spent]:
    """A routine's time is what the replay spends in it or waiting for it. The rest is Python's,
    some of which goes by while the other threads are at work."""
    spent: dict[str, _Spent] = defaultdict(_Spent)
    join = Jit._join

    def timed(machine: Jit, call: Any, shared: SharedCall) -> float:
        name = (call.routine.identity or "unnamed").split()[0].strip("_").removeprefix("build_")
        return spent[f"  {name}"].on(lambda: join(machine, call, shared))

    with patch.object(Jit, "_join", timed):
        spent[_WHOLE].on(lambda: replay_anew(replay))
    whole, *parts = spent.values()
    spent[_REST] = _Spent(
        1,
        whole.elapsed - sum(part.elapsed for part in parts),
        whole.processor - sum(part.processor for part in parts),
    )
    return spent


def scaling(file: Path, threads: int, runs: int) -> list[list[str]]:
    capture = import_renderdoc(file)
    one, many = (Replay(capture, settings=Settings(threads=count)) for count in (1, threads))
    if one.displayed().tobytes() != many.displayed().tobytes():
        raise SystemExit(f"{file.stem} differs between 1 and {threads} threads")
    warmed_up(many)
    # In turns, so that both meet the same load.
    alone, together = zip(
        *((_one_replay(one), _one_replay(many)) for _ in range(runs)), strict=True
    )
    rows = []
    for label, spent in together[0].items():
        slow, quick = (
            statistics.median(run[label].elapsed for run in each) for each in (alone, together)
        )
        busy = sum(run[label].processor for run in together) / (runs * quick)
        figures = f"{slow:.1f}", f"{quick:.1f}", f"{slow / quick:.1f}", f"{busy:.1f}"
        rows.append([file.stem if label == _WHOLE else label, str(spent.calls), *figures])
    return rows


def ordered_scaling(name: str, capture: Capture, buffer: int, threads: int, runs: int) -> list[str]:
    def anew(replay: Replay) -> None:
        replay.session.store.clear(initial=False)
        results.add(replay.contents(buffer).tobytes())

    results: set[bytes] = set()
    one, many = (Replay(capture, settings=Settings(threads=count)) for count in (1, threads))
    slow, quick = (median_ms(partial(anew, each), runs) for each in (one, many))
    if len(results) > 1:
        raise SystemExit(f"{name} differs between 1 and {threads} threads")
    return [name, "", f"{slow:.1f}", f"{quick:.1f}", f"{slow / quick:.1f}", ""]


def empty_run_ms(threads: int) -> float:
    machine, nothing = Jit(None, threads), Routine.of(Builder("nothing", Signature()).finish())
    return machine.drive(lambda: median_ms(lambda: machine.run(nothing, parallel=True), 200))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="one with .rdc files")
    parser.add_argument("scenes", nargs="*", help="such as basic (default: all)")
    parser.add_argument("--threads", type=int, default=min(os.cpu_count() or 1, 16))
    parser.add_argument("-n", "--runs", type=int, default=9, help="for each median")
    options = parser.parse_args()
    files = [options.folder / f"{scene}.rdc" for scene in options.scenes]
    rows = [["", "Calls", "1 thread, ms", f"{options.threads} threads, ms", "Gain", "Busy"]]
    with empty_cache():
        for file in files or sorted(options.folder.glob("*.rdc")):
            rows += scaling(file, options.threads, options.runs)
        rows += [ordered_scaling(*each, options.threads, options.runs) for each in ordered_frames()]
        print_table(rows)
        print(f"Starting and joining the threads takes {empty_run_ms(options.threads):.3f} ms.")


if __name__ == "__main__":
    main()
