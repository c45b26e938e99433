"""The real program on a pseudo-terminal, with the time at which each byte came."""

import fcntl
import os
import pty
import re
import select
import shlex
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Sequence

ANSWERS = {
    "blocks": b"\x1b[?62c",
    "sixel": b"\x1b[6;20;10t\x1b[?62;4c",
    "kitty": b"\x1b_Gi=31;OK\x1b\\\x1b[6;20;10t\x1b[?62c",
}
_QUESTION = b"\x1b[c"
_PATIENCE_SECONDS = 120


class Output:
    def __init__(self) -> None:
        self.data = b""
        self._started = time.perf_counter()
        self._arrivals: list[tuple[int, float]] = []  # How much had come, by how many ms.

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        self._arrivals.append((len(self.data), 1000 * (time.perf_counter() - self._started)))

    def ms_to(self, position: int) -> float:
        """Until that byte had come."""
        return next(ms for length, ms in self._arrivals if length > position)

    def find(self, pattern: str) -> re.Match[bytes] | None:
        return re.search(pattern.encode(), self.data)

    def ms_to_first(self, pattern: str) -> float:
        found = self.find(pattern)
        assert found, f"{pattern!r} never came"
        return self.ms_to(found.start())


class Terminal:
    """Runs framestep, and answers its questions as a terminal of one kind would, after a delay."""

    def __init__(
        self,
        arguments: Sequence[str],
        kind: str = "blocks",
        size: tuple[int, int] = (120, 36),
        delay: float = 0,
        ssh: Sequence[str] = (),
        **variables: str,
    ) -> None:
        self._answer, self._delay = ANSWERS[kind], delay
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        own = ("TMUX", "NO_COLOR", "COLUMNS", "LINES")
        inherited = {name: value for name, value in os.environ.items() if name not in own}
        variables = {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | variables
        command = [sys.executable, "-m", "framestep", *arguments]
        far = ["env", *(f"{name}={value}" for name, value in variables.items()), *command]
        self.process = subprocess.Popen(
            [*ssh, shlex.join(far)] if ssh else command,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=inherited | variables,
        )
        os.close(theirs)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *error: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    def exchange(self, keys: str = "", until: str = "", quiet: float = 0.3) -> Output:
        """Reads until the pattern has come, and then until nothing more does."""
        output = Output()
        os.write(self._ours, keys.encode())
        while True:
            waiting = not output.find(until)
            if not select.select([self._ours], [], [], _PATIENCE_SECONDS if waiting else quiet)[0]:
                if waiting:
                    raise TimeoutError(f"{until!r} never came: {output.data[-400:]!r}")
                return output
            try:
                output.add(chunk := os.read(self._ours, 1 << 16))
            except OSError:  # The program has ended.
                return output
            if _QUESTION in chunk:
                time.sleep(self._delay)
                os.write(self._ours, self._answer)
