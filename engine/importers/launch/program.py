"""The program to be captured: where it runs, and the log that its tool writes."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import field
from pathlib import Path
from typing import BinaryIO, TypeAlias

from engine.capture.errors import CaptureError
from engine.importers.launch.lifetime import POLL_SECONDS, Family, ended_after
from hlsl.classes import dataclass

STANDARD_ERROR = 2
PRESENT_SECONDS = 60  # How long a capture on demand waits for a frame.

_QUIET_SECONDS = 20

Trigger: TypeAlias = Callable[[], list[Path]]  # Captures what comes next, and gives the files.


class NothingCaptured(CaptureError):
    """Another tool may yet manage it."""


@dataclass(frozen=True)
class Order:
    command: Sequence[str]
    frame: int | None = None  # How many presents come before it. None leaves it to the tool.
    frames: int = 1
    network: bool = False  # It may have this machine's.
    output: int = STANDARD_ERROR  # The descriptor that it prints to.
    note: Callable[[str], None] = lambda text: None  # Tells the user.


@dataclass(frozen=True)
class Running:
    order: Order
    family: Family
    environment: Mapping[str, str] = field(repr=False)
    new_socket: Callable[[], socket.socket]  # In its network.
    lacks_display: bool

    def ending(self) -> str:
        status = self.family.leader.returncode
        how = (
            f"with status {status}" if status >= 0 else f"on a signal ({signal.strsignal(-status)})"
        )
        lacking = " (there is no display, and Xvfb is not installed)" if self.lacks_display else ""
        return f"{self.order.command[0]} ended {how}{lacking}"

    def awaited(self, lines: Iterator[bytes], advice: str) -> Iterator[bytes]:
        """A slow program cannot be told from one that will never be captured, so the user is."""
        remark_at: float | None = time.monotonic() + _QUIET_SECONDS
        for line in lines:
            if remark_at and time.monotonic() > remark_at:
                name, remark_at = self.order.command[0], None
                self.order.note(f"still waiting for {name}, until it ends or Ctrl+C. {advice}")
            yield line

    def finish(self) -> None:
        """Once its frames are saved."""
        self.family.wait()
        if self.family.leader.poll():
            self.order.note(f"warning: {self.ending()}")


def follow(log: BinaryIO, is_running: Callable[[], bool]) -> Iterator[bytes]:
    """Whole lines as they are written, and an empty one at each pause, until its writer ends."""
    pending = b""
    alive = True
    while alive:
        alive = is_running()
        *lines, pending = (pending + log.read()).split(b"\n")
        yield from (line + b"\n" for line in (*lines, b""))
        time.sleep(POLL_SECONDS)


@contextmanager
def running(
    order: Order, variables: Mapping[str, str], *, keyboard: bool = True
) -> Iterator[Running]:
    """It gets a display if there is none, and a network of its own unless the order allows the
    machine's. Without `keyboard` it cannot read the terminal."""
    with ExitStack() as stack:
        environment, lacks_display = {**os.environ, **variables}, False
        new_socket: Callable[[], socket.socket] = socket.socket
        join = None
        if sys.platform == "linux":
            from engine.importers.launch.virtual_display import virtual_display

            if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
                environment |= stack.enter_context(virtual_display())
                lacks_display = not environment.get("DISPLAY")
            if not order.network:
                new_socket, join, relayed = _private_place(stack)
                environment |= relayed
        try:
            process = subprocess.Popen(
                order.command,
                env=environment,
                stdin=None if keyboard else subprocess.DEVNULL,
                stdout=order.output,
                stderr=order.output,
                preexec_fn=join,
                start_new_session=True,
            )
        except OSError as error:
            raise CaptureError(f"{order.command[0]} cannot be run: {error.strerror}") from error
        family = stack.enter_context(ended_after(process))
        yield Running(order, family, environment, new_socket, lacks_display)


if sys.platform == "linux":

    def _private_place(
        stack: ExitStack,
    ) -> tuple[Callable[[], socket.socket], Callable[[], None], dict[str, str]]:
        from engine.importers.launch.private_network import private_network
        from engine.importers.launch.x_display import display_in

        try:
            network = stack.enter_context(private_network())
            return network.new_socket, network.join, stack.enter_context(display_in(network))
        except OSError as error:
            raise CaptureError(
                f"cannot give the program a network of its own ({error.strerror}). --network runs "
                "it on this machine's, where other machines can reach RenderDoc's control port"
            ) from error
