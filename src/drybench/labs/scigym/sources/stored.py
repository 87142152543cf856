"""Tasks that are prepared already: a Parquet file with the Hub's columns, or folders as SciGym unpacks them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drybench.errors import UserError
from drybench.hub import file_sha256
from drybench.labs.contract import Task
from drybench.labs.scigym.sources.files import read_columns, read_text, visible
from drybench.labs.scigym.sources.settings import PINNED_SHA256
from drybench.sbml.read import SbmlError, read_document
from drybench.sbml.time_course import read_sedml

FILES = {"truth_xml": "truth.xml", "partial": "partial.xml", "truth_sedml": "truth.sedml"}
ID_COLUMN = "folder_name"


@dataclass(frozen=True)
class Stored:
    name: str
    place: Path
    """The Parquet file, or the task's folder."""
    texts: Mapping[str, str] | None
    """None for a folder, which is read only if its task is wanted."""
    split: str | None
    hub_files: bool = False

    def where(self, part: str) -> str:
        return str(self.place / FILES[part]) if self.texts is None else f"{self.place}: {part} of {self.name}"


def table_rows(path: Path) -> list[Stored]:
    pinned = {sha256: name for name, sha256 in PINNED_SHA256.items()}.get(file_sha256(path))
    evident = pinned or _split_named(path.stem.partition("-")[0])
    return [
        Stored(row.pop(ID_COLUMN), path, row, evident, hub_files=pinned is not None)
        for row in read_columns(path, [ID_COLUMN, *FILES])
    ]


def task_folders(path: Path) -> list[Stored]:
    """Under a task's folder, a split's folder, or their parent. Empty if there are none."""
    found = [file for depth in range(3) for file in visible(path, "*/" * depth + FILES["truth_xml"])]
    if not any(file.with_name(FILES["partial"]).exists() for file in found):
        return []
    found += [file for depth in range(3) for file in visible(path, "*/" * depth + FILES["partial"])]
    return [
        Stored(folder.resolve().name, folder, None, _split_named(folder.resolve().parent.name))
        for folder in sorted({file.parent for file in found})
    ]


def read_stored(stored: Stored) -> Task:
    """The task with its texts unchanged. Raises `UserError` if one is unreadable."""
    content: dict[str, str] = {}
    read: dict[str, Any] = {}
    for part, reader in zip(FILES, (read_document, read_document, read_sedml), strict=True):
        try:
            content[part] = read_text(stored.place / FILES[part]) if stored.texts is None else stored.texts[part]
            read[part] = reader(content[part])
        except SbmlError as error:
            raise UserError(f"{stored.where(part)}: {error}") from None
    model = read["truth_xml"].getModel()
    info = {
        "origin": "published" if re.fullmatch(r"BIOMD\d{10}", stored.name) else "prepared",
        "hub_files": stored.hub_files,
        "species": model.getNumSpecies(),
        "reactions": model.getNumReactions(),
        "names": {species.getId(): species.getName() for species in model.getListOfSpecies() if species.isSetName()},
        "end_time": read["truth_sedml"].end,
    }
    return Task(stored.name, content, info | ({"split": stored.split} if stored.split else {}))


def _split_named(name: str) -> str | None:
    return name if name in PINNED_SHA256 else None
