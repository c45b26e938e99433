"""How long real programs' frames take to open and show, beside RenderDoc on lavapipe.

python -m benchmarks.programs FOLDER [NAME...]

Each NAME.rdc in the folder has a NAME.peer.json, with the processor seconds that RenderDoc took on
this machine as `open_cpu_s` and `replay_cpu_s`. Ours are processor seconds too, less what starting
Python and importing framestep take. We use one thread, so that no work goes to other processes.
The exit status is 1 if a frame takes us longer.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import empty_cache, print_table

_START = "import sys, framestep, engine.replay.replay, hlsl.ir.jit"
_SHOW = f"{_START}; framestep.open(sys.argv[1], threads=1).image()"


def processor_seconds(*arguments: str) -> float:
    before = os.times()
    subprocess.run([sys.executable, "-c", *arguments], check=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="such as gtk4 (default: all)")
    options = parser.parse_args()
    names = options.names or sorted(path.stem for path in options.folder.glob("*.rdc"))
    rows, worst = [["", "Draws", "RenderDoc, s", "Cold, s", "Over it", "Warm, s", "Over it"]], 0.0
    with empty_cache():
        # An installed package has its bytecode, and a checkout writes it on first use.
        processor_seconds(_SHOW, str(min(options.folder.glob("*.rdc"), key=os.path.getsize)))
        start = min(processor_seconds(_START) for _ in range(3))
    for name in names:
        print(f"Timing {name}", file=sys.stderr)
        peer = json.loads((options.folder / f"{name}.peer.json").read_text())
        theirs = peer["open_cpu_s"] + peer["replay_cpu_s"]
        rows.append([name, f"{peer['draws']:,}", f"{theirs:.1f}"])
        with empty_cache():
            for _ in ("cold", "warm"):
                ours = processor_seconds(_SHOW, str(options.folder / f"{name}.rdc")) - start
                rows[-1] += f"{ours:.1f}", f"{ours / theirs:.2f}"
                worst = max(worst, ours / theirs)
    print_table(rows)
    return int(worst > 1)


if __name__ == "__main__":
    sys.exit(main())
