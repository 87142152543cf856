"""Messages between an owner and its processes: a tag, a size and that many bytes. A reply repeats its request's tag."""

import socket
import struct
from collections.abc import Callable

HEADER = struct.Struct("8sQ")
REPORT = struct.Struct("ii")
"""From a template: a process id, and that process's exit code or `STARTED`."""
STARTED = 1000
OUT_OF_MEMORY = 112
"""The exit code of a process that had no memory left to reply with."""
PID = struct.Struct("i")
_MAX_DESCRIPTORS = 2
_JOINED_BYTES = 1 << 16


def frames(tag: bytes, *messages: bytes) -> list[bytes]:
    """What to send. Small messages are joined, so that the other side wakes once."""
    parts = [part for data in messages for part in (HEADER.pack(tag, len(data)), data) if part]
    return [b"".join(parts)] if sum(map(len, parts)) < _JOINED_BYTES else parts


def read_exactly(read_into: Callable[[memoryview], int], size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = read_into(rest)
        if not count:
            raise EOFError
        rest = rest[count:]
    return data


class Channel:
    """The serving end, in a worker or a sandbox."""

    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.socket.set_inheritable(False)
        self.socket.setblocking(True)
        self.tag = b""

    def receive(self) -> tuple[bytearray, list[int]]:
        """The next request, and the file descriptors sent with it. Raises `EOFError` once the owner has gone."""
        start, descriptors, _, _ = socket.recv_fds(self.socket, HEADER.size, _MAX_DESCRIPTORS)
        self.tag, size = HEADER.unpack(start + read_exactly(self.socket.recv_into, HEADER.size - len(start)))
        return read_exactly(self.socket.recv_into, size), descriptors

    def reply(self, *messages: bytes) -> None:
        for part in frames(self.tag, *messages):
            self.socket.sendall(part)
