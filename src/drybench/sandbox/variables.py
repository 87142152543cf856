"""The variables that sandboxed code keeps between runs, and their snapshots.

A snapshot is a JSON line of names and sizes (null for a variable that is missing), then one pickle for each.
"""

import io
import json
import pickle
from collections.abc import Iterator
from typing import Any

import cloudpickle

MAX_SNAPSHOT_BYTES = 16 << 20

provided: dict[str, Any] = {}
"""The helpers and the store itself. Snapshots refer to them by name, as each new process has its own."""


class SharedVariables:
    """Values that outlast a run."""

    def __init__(self) -> None:
        self._values: dict[Any, Any] = {}

    def add(self, name: str, value: Any) -> None:
        self._values[name] = value

    def access(self, name: str) -> Any:
        if name not in self._values:
            raise KeyError(f"no shared variable {name!r}; stored: {self.return_variables()}")
        return self._values[name]

    def return_variables(self) -> list[str]:
        return list(self._values)

    def to_dict(self) -> dict[str, Any]:
        return dict(self._values)

    def __repr__(self) -> str:
        return f"shared_variables({self.return_variables()})"


class Snapshots:
    """Used only inside a sandbox."""

    def __init__(self, store: SharedVariables) -> None:
        self._store = store
        self._loadable: set[int] = set()

    def take(self) -> tuple[bytes, bool]:
        """The snapshot, and whether it holds every variable."""
        room = MAX_SNAPSHOT_BYTES
        pickles = []
        for item in self._store.to_dict().items():
            data = self._pickle(item, room)
            room -= len(data)
            pickles.append((str(item[0]), data))
        index = json.dumps([(name, len(data) or None) for name, data in pickles])
        return b"".join([index.encode(), b"\n", *(data for _, data in pickles)]), all(data for _, data in pickles)

    def restore(self, snapshot: bytes) -> None:
        for _, data in entries(snapshot):
            try:
                self._store.add(*pickle.loads(data))
            except BaseException:
                continue

    def _pickle(self, item: tuple[Any, Any], room: int) -> bytes:
        """Empty if the variable is too large, or cannot be pickled and loaded again."""
        file = _CappedFile(room)
        try:
            _Pickler(file, protocol=5).dump(item)
            data = file.getvalue()
            if hash(data) not in self._loadable:
                pickle.loads(data)
                self._loadable.add(hash(data))
        except BaseException:
            return b""
        return data


def entries(snapshot: bytes) -> Iterator[tuple[str, bytes]]:
    """Each name with its unopened pickle. A damaged index yields nothing."""
    file = io.BytesIO(snapshot)
    try:
        for name, size in json.loads(file.readline()):
            yield str(name), file.read(size or 0)
    except (ValueError, TypeError, OverflowError, RecursionError):
        return


class _CappedFile(io.BytesIO):
    def __init__(self, room: int) -> None:
        super().__init__()
        self._room = room

    def write(self, data: Any) -> int:
        view = memoryview(data)
        if self.tell() + view.nbytes > self._room:
            raise OverflowError
        return super().write(data.raw() if isinstance(data, pickle.PickleBuffer) else data)


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, protocol: int) -> None:
        super().__init__(file, protocol)
        self._names = {id(value): name for name, value in provided.items()}

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._names:
            return _provided, (self._names[id(value)],)
        return super().reducer_override(value)


def _provided(name: str) -> Any:
    return provided[name]
