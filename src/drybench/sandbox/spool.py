"""Experiments wait in a nameless file, so that neither the owner nor an idle sandbox holds them in memory."""

import mmap
import os
import pickle
import tempfile
from itertools import accumulate
from typing import Any

Place = tuple[int, list[int]]
"""Where an observation starts, and the sizes of its pickle and of each of its arrays."""

_ARRAY_ALIGNMENT = 64
_MAPPED_FROM_BYTES = 1 << 17  # each mapping holds a file descriptor, so small observations are read instead


class Spool:
    def __init__(self) -> None:
        with tempfile.NamedTemporaryFile(prefix="drybench-") as file:
            self._writer = os.fdopen(os.dup(file.fileno()), "wb")
            self.reader = open(file.name, "rb", buffering=0)  # noqa: PTH123, SIM115
        self.places: dict[str, Place] = {}

    def add(self, name: str, observation: Any) -> None:
        arrays: list[pickle.PickleBuffer] = []
        parts = [memoryview(pickle.dumps(observation, protocol=5, buffer_callback=arrays.append))]
        parts += [array.raw() for array in arrays]
        start = _round_up(self._writer.seek(0, os.SEEK_END), mmap.ALLOCATIONGRANULARITY)
        self._writer.seek(start)
        for part in parts:
            self._writer.write(part)
            self._writer.write(bytes(-part.nbytes % _ARRAY_ALIGNMENT))
        self._writer.flush()
        self.places[name] = (start, [part.nbytes for part in parts])

    def close(self) -> None:
        self.reader.close()
        self._writer.close()


def load(descriptor: int, place: Place) -> Any:
    """A private copy of an observation. A large one costs memory only where it is changed."""
    start, sizes = place
    *offsets, total = accumulate((_round_up(size, _ARRAY_ALIGNMENT) for size in sizes), initial=0)
    if total < _MAPPED_FROM_BYTES:
        data = memoryview(bytearray(os.pread(descriptor, total, start)))
    else:
        data = memoryview(mmap.mmap(descriptor, total, offset=start, access=mmap.ACCESS_COPY))
    parts = [data[offset : offset + size] for offset, size in zip(offsets, sizes, strict=True)]
    return pickle.loads(parts[0], buffers=parts[1:])


def _round_up(size: int, unit: int) -> int:
    return size + -size % unit
