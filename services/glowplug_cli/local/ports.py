"""Ports on the loopback interface."""

import random
import socket

from glowplug.contracts.errors import GlowplugError

LOOPBACK = "127.0.0.1"

# Below the range that the system lends to outgoing connections. Otherwise one of those could take
# a port while the process that is to listen on it starts or restarts.
_SPARE_PORTS = range(20_000, 32_000)
_handed_out: set[int] = set()
_unseeded = random.SystemRandom()


def require_free(port: int, user: str) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise GlowplugError(f"port {port}, which {user} needs, is taken or not allowed") from error


def free_port(run_of: int = 1) -> int:
    """The first of `run_of` consecutive free ports, none of which is handed out again."""
    for first in _unseeded.sample(_SPARE_PORTS, 200):
        ports = range(first, first + run_of)
        if _handed_out.isdisjoint(ports) and not any(map(is_listening, ports)):
            _handed_out.update(ports)
            return first
    raise GlowplugError("found no free port")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0
