"""Whether time and memory grow faster than the work, when a frame is about ten times the size.

python -m benchmarks.scaling

Each frame is measured in a process of its own. The exit status is 1 if anything grows too fast.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.grid import record_grid
from benchmarks.timing import empty_cache, json_from, peak_megabytes, print_table
from engine.replay import Replay
from engine.workspace.events import EventTree

NOISE = 1.25  # Growth is too fast when it is this many times the work's.
_RUNS = 5


class Case(NamedTuple):
    label: str
    growth: float
    small: dict[str, Any]
    large: dict[str, Any]


def _frame(draws: int = 5000, triangles: int = 100, **more: Any) -> dict[str, Any]:
    return {"draws": draws, "triangles": triangles, **more}


CASES = (
    Case("5,000 to 50,000 draws", 10, _frame(triangles=10), _frame(50_000, 10)),
    Case("0.5 to 5 million triangles", 10, _frame(), _frame(triangles=1000)),
    Case("20,000 to 200,000 events", 10, _frame(markers=2), _frame(markers=38)),
    Case("1280×720 to 3840×2160", 9, _frame(500), _frame(500, size=(3840, 2160))),
)
COLUMNS = {"list_ms": "Listing events", "image_ms": "First image", "peak_mb": "Peak memory"}


def _cpu_ms(action: Callable[[], object]) -> float:
    """Processor time, which other programs on the machine disturb less than they do the clock."""

    def once() -> float:
        started = time.process_time()
        action()
        return 1000 * (time.process_time() - started)

    action()
    return statistics.median(once() for _ in range(_RUNS))


def measure(options: dict[str, Any]) -> dict[str, float]:
    capture = record_grid(**options)
    return {
        "list_ms": _cpu_ms(lambda: EventTree(capture).all),
        "image_ms": _cpu_ms(lambda: Replay(capture).displayed()),
        "peak_mb": peak_megabytes(),
    }


def main() -> int:
    rows, too_fast = [["", "Work", *COLUMNS.values()]], False
    with empty_cache():
        for case in CASES:
            small, large = (
                json_from([sys.executable, "-m", "benchmarks.scaling", json.dumps(options)])
                for options in (case.small, case.large)
            )
            rows.append([case.label, f"×{case.growth}"])
            for key in COLUMNS:
                growth, unit = large[key] / small[key], "MB" if key == "peak_mb" else "ms"
                rows[-1].append(f"{small[key]:.0f} to {large[key]:.0f} {unit} ×{growth:.1f}")
                too_fast |= growth > case.growth * NOISE
    print_table(rows)
    return int(too_fast)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(json.loads(sys.argv[1]))))
    else:
        sys.exit(main())
