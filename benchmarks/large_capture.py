"""Lists the events of a generated PIX capture that has 4 GiB of textures and 20,000 draws.

python -m benchmarks.large_capture
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MAX_SECONDS, MAX_MEGABYTES = 10, 1024


def measure(*arguments: str) -> tuple[float, float, float]:
    """The wall seconds, CPU seconds and peak megabytes of a command. This needs a POSIX system."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed")
    peak = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        capture, image = str(Path(folder, "large.wpix")), str(Path(folder, "large.png"))
        measure("tests.engine.importers.wpix.large", capture)
        results = {
            "events": measure("framestep", "events", capture),
            "events --all": measure("framestep", "events", capture, "--all"),
            "render": measure("framestep", "render", capture, "-o", image),
        }
    for name, (wall, cpu, peak) in results.items():
        print(f"{name:<14}{wall:6.1f} s{cpu:6.1f} s of CPU{peak:7.0f} MB")
    wall, _, peak = results["events"]
    return int(wall > MAX_SECONDS or peak > MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
