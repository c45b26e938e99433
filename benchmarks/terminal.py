"""What the UI sends to a terminal, and how soon: the real program, on a pseudo-terminal.

python -m benchmarks.terminal [FILE] [--size 120x36] [--images blocks] [--ssh MILLISECONDS]
"""

import argparse
import fcntl
import itertools
import os
import pty
import select
import shlex
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from benchmarks.slow_ssh import slow_ssh

ANSWERS = {
    "blocks": b"\x1b[?62c",
    "sixel": b"\x1b[6;20;10t\x1b[?62;4c",
    "kitty": b"\x1b_Gi=31;OK\x1b\\\x1b[6;20;10t\x1b[?62c",
}
_QUESTION = b"\x1b[c"
_PATIENCE_SECONDS = 120
_UP, _DOWN, _RIGHT, _LEFT = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"
_APPLY = "\x13"
_EDITS = 4
_TYPING_SECONDS = 0.04
_SERIALS = itertools.count()


class Output(NamedTuple):
    data: bytes
    seconds: float  # Until its last byte.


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
        """Reads until the text has come, and then until nothing more does."""
        data, started, seconds = b"", time.perf_counter(), 0.0
        os.write(self._ours, keys.encode())
        while True:
            waiting = until.encode() not in data
            if not select.select([self._ours], [], [], _PATIENCE_SECONDS if waiting else quiet)[0]:
                if waiting:
                    raise TimeoutError(f"{until!r} never came: {data[-400:]!r}")
                return Output(data, seconds)
            try:
                data += (chunk := os.read(self._ours, 1 << 16))
            except OSError:  # The program has ended.
                return Output(data, seconds)
            seconds = time.perf_counter() - started
            if _QUESTION in chunk:
                time.sleep(self._delay)
                os.write(self._ours, self._answer)


def report(terminal: Terminal, what: str, keys: Sequence[str]) -> None:
    outputs = [terminal.exchange(key, "\x1b") for key in keys]
    size = statistics.median(len(output.data) for output in outputs)
    seconds = statistics.median(output.seconds for output in outputs)
    print(f"{what:<28}{size:>10,.0f} bytes{seconds * 1000:>8.0f} ms")


def report_while_replaying(terminal: Terminal, what: str, keys: Sequence[str], answer: str) -> None:
    """From each key to its answer, for as long as an edit is being compiled and replayed."""
    seconds = []
    for _ in range(_EDITS):
        # No two edits are alike, so none is in a cache.
        terminal.exchange(f"efor (int spare = {next(_SERIALS)}; spare < 0; spare++);", "editing")
        terminal.exchange("\x1b", "\x1b", quiet=0.5)
        terminal.exchange("4", "\x1b")
        seen = terminal.exchange(_APPLY, "\x1b", quiet=_TYPING_SECONDS).data
        for key in itertools.cycle(keys):
            output = terminal.exchange(key, answer, quiet=0)
            seconds.append(output.seconds * 1000)
            seen += output.data + terminal.exchange(quiet=_TYPING_SECONDS).data
            if b"replayed in" in seen or b"broken" in seen:
                break
        terminal.exchange(quiet=1)
    spread = f"worst {max(seconds):.0f} ms of {len(seconds)}"
    print(f"{what:<44}{statistics.median(seconds):>8.0f} ms ({spread})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", default="demo")
    parser.add_argument("--size", default="120x36")
    parser.add_argument("--images", choices=list(ANSWERS), default="blocks")
    parser.add_argument("--ssh", type=float, help="go through sshd, with this round trip")
    options = parser.parse_args()
    columns, rows = map(int, options.size.split("x"))
    link: AbstractContextManager[list[str]]
    link = nullcontext([]) if options.ssh is None else slow_ssh(options.ssh / 1000)
    with (
        tempfile.TemporaryDirectory() as home,
        link as ssh,
        Terminal(
            [options.file], options.images, (columns, rows), 0, ssh, FRAMESTEP_HOME=home
        ) as terminal,
    ):
        terminal.exchange(until="opened in", quiet=3)
        print(f"{'Idle for 3 s':<28}{len(terminal.exchange(quiet=3).data):>10,} bytes")
        terminal.exchange("d", "Debugging", quiet=2)
        report(terminal, "A debugger step", "nnnnNNNN" * 2)
        terminal.exchange("2", "\x1b", quiet=1)
        report(terminal, "Moving in a list", [_DOWN, _UP] * 8)
        terminal.exchange("4", "\x1b", quiet=1)
        report(terminal, "Moving the pixel cursor", [_RIGHT, _LEFT] * 8)
        report_while_replaying(terminal, "A debugger step, during a replay", "nN", "▶")
        report_while_replaying(terminal, "The pixel cursor, during a replay", [_RIGHT, _LEFT], "■")
        terminal.exchange("X[", quiet=2)
        report(terminal, "The next or previous draw", "][" * 4)
        terminal.exchange("q", "\x1b[?1049l", quiet=0)


if __name__ == "__main__":
    main()
