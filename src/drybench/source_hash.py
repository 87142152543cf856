"""Hashes of source code, so that an edit reruns what depends on it and nothing else."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from drybench.hashing import digest

PACKAGE = Path(__file__).parent


@cache
def module_hash(module_name: str) -> str:
    """A hash of an imported module and of all that it imports, however indirectly, from its own source tree.

    The source tree of a module inside a package is that package; of a lone module, its folder.
    """
    file = getattr(sys.modules[module_name], "__file__", None)
    if file is None:
        return digest(module_name)
    path = Path(file)
    root = path.parents[module_name.count(".") + (path.name == "__init__.py")]
    within = module_name.partition(".")[0] if sys.modules[module_name].__package__ else None
    sources: dict[str, str] = {}
    waiting = [path]
    while waiting:
        path = waiting.pop()
        if (name := path.relative_to(root).as_posix()) not in sources:
            sources[name], imported = _read_module(path, root)
            waiting += [found for found in imported if within in (None, found.relative_to(root).parts[0])]
    return digest(sources)


@cache
def folders_hash(*folders: Path) -> str:
    """A hash of every source file, template and asset in some folders."""
    files = [
        (path.relative_to(folder).as_posix(), path.read_bytes().hex())
        for folder in folders
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    ]
    return digest(files)


@cache
def _read_module(path: Path, root: Path) -> tuple[str, list[Path]]:
    tree = ast.parse(path.read_bytes())
    candidates = [
        candidate
        for base in _imported_paths(tree, path, root)
        for candidate in (base.with_suffix(".py"), base / "__init__.py")
    ]
    return path.read_text(encoding="utf-8", errors="replace"), [file for file in candidates if file.is_file()]


def _imported_paths(tree: ast.AST, path: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (root.joinpath(*alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = (path.parents[node.level - 1] if node.level else root).joinpath(*(node.module or "").split("."))
            yield from (base, *(base / alias.name for alias in node.names))
