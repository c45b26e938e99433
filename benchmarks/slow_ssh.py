"""A private sshd on loopback, reached through a relay that delays it. Its keys are thrown away."""

import queue
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LOOPBACK = "127.0.0.1"


@contextmanager
def slow_ssh(round_trip: float) -> Iterator[list[str]]:
    """Gives the ssh command that runs its last argument on the far side."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server((_LOOPBACK, 0)) as relay:
        host_key, user_key = Path(folder, "host"), Path(folder, "user")
        for key in host_key, user_key:
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        with socket.create_server((_LOOPBACK, 0)) as spare:
            port = spare.getsockname()[1]
        settings = {
            "ListenAddress": f"{_LOOPBACK}:{port}",
            "HostKey": host_key,
            "AuthorizedKeysFile": f"{user_key}.pub",
            "AuthenticationMethods": "publickey",
            "StrictModes": "no",  # The keys are in a temporary folder.
            "PidFile": "none",
        }
        known = Path(folder, "known")
        known.write_text(f"benchmark {Path(folder, 'host.pub').read_text()}")
        sshd = [shutil.which("sshd") or "/usr/sbin/sshd", "-D", "-f", "/dev/null"]
        server = subprocess.Popen(
            [*sshd, *(f"-o{name}={value}" for name, value in settings.items())]
        )
        threading.Thread(target=_relay, args=(relay, port, round_trip / 2), daemon=True).start()
        try:
            time.sleep(1)
            if server.poll() is not None:
                raise SystemExit("sshd did not start")
            trust = ["-oHostKeyAlias=benchmark", f"-oUserKnownHostsFile={known}"]
            identity = ["-i", str(user_key), "-oIdentitiesOnly=yes", "-oBatchMode=yes"]
            yield [
                "ssh",
                "-tt",
                "-F",
                "none",
                *trust,
                *identity,
                f"-p{relay.getsockname()[1]}",
                _LOOPBACK,
            ]
        finally:
            server.terminate()
            server.wait()


def _relay(listener: socket.socket, port: int, delay: float) -> None:
    with suppress(OSError):  # The listener is closed in the end.
        while True:
            _join((listener.accept()[0], socket.create_connection((_LOOPBACK, port))), delay)


def _join(ends: tuple[socket.socket, socket.socket], delay: float) -> None:
    for source, destination in ends, ends[::-1]:
        destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        in_flight = queue.SimpleQueue[tuple[float, bytes]]()
        threading.Thread(target=_receive, args=(source, in_flight, delay), daemon=True).start()
        threading.Thread(target=_deliver, args=(destination, in_flight), daemon=True).start()


def _receive(
    source: socket.socket, in_flight: queue.SimpleQueue[tuple[float, bytes]], delay: float
) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            in_flight.put((time.monotonic() + delay, data))
    in_flight.put((0, b""))


def _deliver(destination: socket.socket, in_flight: queue.SimpleQueue[tuple[float, bytes]]) -> None:
    with suppress(OSError):
        while (packet := in_flight.get())[1]:
            time.sleep(max(0, packet[0] - time.monotonic()))
            destination.sendall(packet[1])
        destination.shutdown(socket.SHUT_WR)
