"""The edit loop on the demo, and the cost of many small draws. It needs nothing but framestep.

python -m benchmarks.edit_loop

The exit status is 1 if a target is missed.
"""

import sys

import captures
from benchmarks.grid import record_grid
from benchmarks.timing import edit_to_image_ms, empty_cache, median_ms, print_table, warm_launch_ms
from engine.replay import Replay

_RUNS = 5


def _grid_ms(mapped: bool) -> float:
    grid = record_grid(draws=5000, triangles=100, mapped=mapped)
    Replay(grid).displayed()
    return median_ms(lambda: Replay(grid).displayed(), _RUNS)


def main() -> int:
    with empty_cache():
        launch = warm_launch_ms("demo", _RUNS)
        demo = Replay(captures.load("demo"))
        edit = edit_to_image_ms(demo, _RUNS)
        draws, mapped = _grid_ms(mapped=False), _grid_ms(mapped=True)
    results = [
        ("Demo: edit to image", edit, 300),
        ("Demo: warm launch to first image", launch, 2000),
        ("5,000 draws of 100 triangles, planning included", draws, 500),
        ("The same, with a constant buffer written before each", mapped, 500),
    ]
    rows = [[label, f"{took:.0f} ms", f"< {limit} ms"] for label, took, limit in results]
    print_table([["", "Median", "Target"], *rows])
    return int(any(took >= limit for _, took, limit in results))


if __name__ == "__main__":
    sys.exit(main())
