"""Which files sandboxed code may read: the system's and Python's libraries, less anything that may hold a truth."""

import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[2]

_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64", "/etc/ld.so.cache"),
    *("/usr/share/zoneinfo", "/dev/urandom", "/dev/zero", "/proc/cpuinfo", "/sys/devices/system/cpu"),
    *("/System/Library", "/System/Volumes/Preboot/Cryptexes", "/opt/homebrew/Cellar", "/usr/local/Cellar"),
)


@dataclass
class Access:
    import_path: list[str]
    readable: list[str] = field(default_factory=list)
    """Files, links and whole folders. Only a last part can be a link, and it grants nothing of its target."""
    aliases: dict[str, str] = field(default_factory=dict)
    """Library folders that are known by a path through a link, and where they really are."""
    listings: dict[str, list[str]] = field(default_factory=dict)
    """The visible entries of each folder that holds something hidden, and so cannot be opened as a whole."""


def library_access(hidden: Iterable[Path]) -> Access:
    """A library folder inside a hidden path, such as a project's virtual environment, stays readable."""
    import_path = [entry for entry in sys.path if _is_library(Path(entry))]
    prefixes = (Path(prefix, name) for prefix in (sys.prefix, sys.base_prefix) for name in ("lib", "lib64"))
    named = {path for path in (*map(Path, (*_SYSTEM, *import_path)), *prefixes, *_loader_files()) if path.exists()}
    roots = {path.resolve() for path in named}
    closed = {path.resolve() for path in (*hidden, *_own_files(roots))}
    access = Access(import_path, aliases={str(path): str(path.resolve()) for path in named if path not in roots})
    for root in sorted(roots):
        if root not in closed and {str(root), *map(str, root.parents)}.isdisjoint(access.readable):
            _add(access, root, closed)
    return access


def _add(access: Access, path: Path, closed: set[Path]) -> None:
    if not any(str(other).startswith(f"{path}/") for other in closed):
        access.readable.append(str(path))
    elif str(path) not in access.listings:
        with suppress(OSError):
            entries = [entry for entry in sorted(path.iterdir()) if entry not in closed]
            access.listings[str(path)] = [entry.name for entry in entries]
            for entry in entries:
                _add(access, entry, closed)


def _is_library(entry: Path) -> bool:
    standard = Path(sysconfig.get_path("stdlib"))
    return entry.name in ("site-packages", "dist-packages", "lib-dynload") or entry == standard


def _loader_files() -> Iterator[Path]:
    """Only the shared libraries of the loader's folders: users list their home or working folder there too."""
    for folder in map(Path, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)):
        if folder.is_absolute():
            yield from folder.glob("lib*.so*")


def _own_files(roots: set[Path]) -> Iterator[Path]:
    """This package, its project folder, and any other copy installed among the libraries."""
    yield PACKAGE
    if PACKAGE.parent.name == "src":
        yield PACKAGE.parents[1]
    for root in roots:
        if root.name in ("site-packages", "dist-packages"):
            yield from root.glob("drybench*")
        elif root.name in ("lib", "lib64"):
            yield from root.glob("python*/*-packages/drybench*")
