"""Models that are yet to be prepared: in a folder, a file, a COMBINE archive or a Parquet column."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import unquote

from drybench.errors import UserError
from drybench.labs.scigym.sources.files import as_text, column_names, read_columns, read_text, visible
from drybench.labs.scigym.sources.settings import SciGymSource
from drybench.sbml.read import MAX_CHARS, SbmlError

_ARCHIVES = (".omex", ".sedx", ".zip")
_XML = (".xml", ".sbml", ".sedml")
_MAX_MEMBERS = 10_000
_HEAD_BYTES = 65_536


@dataclass(frozen=True)
class File:
    path: Path
    member: str | None = None
    """Set if `path` is an archive."""

    @property
    def location(self) -> PurePosixPath:
        return PurePosixPath(self.member or self.path)

    def read(self) -> str:
        if self.member is None:
            return read_text(self.path)
        with _opened(self.path) as archive, archive.open(self.member) as file:
            return as_text(file.read(MAX_CHARS + 1))


@dataclass(frozen=True)
class Input:
    name: str
    sbml: File | str | SbmlError
    """Where the text is, the text itself, or why there is none."""
    sedml: File | str | None = None
    split: str | None = None

    def read_sbml(self) -> str:
        if isinstance(self.sbml, SbmlError):
            raise self.sbml
        return self.sbml.read() if isinstance(self.sbml, File) else self.sbml

    def read_sedml(self) -> str | None:
        return self.sedml.read() if isinstance(self.sedml, File) else self.sedml


def table_inputs(path: Path, source: SciGymSource) -> list[Input]:
    present = column_names(path)
    columns = [source.id_column, source.sbml_column]
    if source.sedml_column in present or source.sedml_column != SciGymSource().sedml_column:
        columns.append(source.sedml_column)
    if "split" in present:
        columns.append("split")
    return [
        Input(
            row[source.id_column],
            row[source.sbml_column] or SbmlError(f"its '{source.sbml_column}' is empty"),
            row.get(source.sedml_column),
            row.get("split"),
        )
        for row in read_columns(path, list(dict.fromkeys(columns)))
    ]


def file_inputs(path: Path) -> list[Input]:
    """The models in one file, or anywhere under a folder. Each is named by its stem, or its path if stems repeat."""
    folder = path if path.is_dir() else path.parent
    files = visible(folder, "**/*" if path.is_dir() else "*")
    kinds = {File(file): _kind(_head(file), file.name) for file in files if file.suffix.lower() in _XML}
    if path.is_dir():
        chosen = [file for file in files if kinds.get(File(file)) == "sbml" or file.suffix.lower() in _ARCHIVES]
    else:
        chosen = [path]
    if not chosen:
        raise UserError(f"{path} holds no task folders, SBML files (.xml, .sbml) or archives ({', '.join(_ARCHIVES)})")
    courses = _courses([file for file, kind in kinds.items() if kind == "sedml"])
    inputs = []
    for file, name in zip(chosen, _names([PurePosixPath(file.relative_to(folder)) for file in chosen]), strict=True):
        if file.suffix.lower() in _ARCHIVES:
            inputs += _archive_inputs(file, name)
        else:
            inputs.append(Input(name, File(file), _course_of(File(file), courses)))
    return inputs


def _archive_inputs(path: Path, name: str) -> list[Input]:
    try:
        kinds = _archive_kinds(path)
    except SbmlError as error:
        return [Input(name, error)]
    models, sedmls = ([file for file in kinds if kinds[file] == kind] for kind in ("sbml", "sedml"))
    courses = _courses(sedmls)
    inputs = [
        Input(f"{name}/{inner}", model, _course_of(model, courses))
        for model, inner in zip(models, _names([model.location for model in models]), strict=True)
    ]
    if len(inputs) == 1:
        return [replace(inputs[0], name=name, sedml=inputs[0].sedml or next(iter(sedmls), None))]
    return inputs or [Input(name, SbmlError("the archive holds no SBML file"))]


def _archive_kinds(path: Path) -> dict[File, str | None]:
    """Nothing is unpacked to disk, but an archive that points outside itself is not to be trusted."""
    with _opened(path) as archive:
        members = sorted(archive.namelist())
        if len(members) > _MAX_MEMBERS:
            raise SbmlError(f"the archive has more than {_MAX_MEMBERS:,} files")
        listed = _attributes("location", File(path, "manifest.xml").read()) if "manifest.xml" in members else []
        for location in (*members, *listed):
            if PureWindowsPath(location).anchor or ".." in PureWindowsPath(location).parts or "://" in location:
                raise SbmlError(f"the path '{location[:200]}' leaves the archive")
        kinds = {}
        for member in members:
            if member.lower().endswith(_XML) and not member.startswith("__MACOSX"):
                with archive.open(member) as file:
                    kinds[File(path, member)] = _kind(file.read(_HEAD_BYTES), member, strict=True)
        return kinds


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeDecodeError) as error:
        raise SbmlError(f"the archive cannot be read: {error}") from None


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""  # Reading the whole file will say why.


def _kind(head: bytes, name: str, strict: bool = False) -> str | None:
    """Unless `strict`, XML of an unknown kind counts as a model, so that it gets a row in the rejections."""
    root = re.search(rb"<(?:\w+:)?(sbml|sedML|omexManifest)[\s>]", head)
    if name.lower().endswith(".sedml") or (root and root[1] == b"sedML"):
        return "sedml"
    if root:
        return "sbml" if root[1] == b"sbml" else None
    return None if strict and not name.lower().endswith(".sbml") else "sbml"


def _names(paths: list[PurePosixPath]) -> list[str]:
    """The shortest form of each path that no other shares."""
    forms = [(path.stem, str(path.with_suffix("")), str(path)) for path in paths]
    uses = Counter(form for own in forms for form in set(own))
    return [next((form for form in own if uses[form] == 1), own[-1]) for own in forms]


def _courses(sedmls: list[File]) -> dict[PurePosixPath, File]:
    """SED-ML files by the path, without suffix, of the model that they share a stem with or name as their source."""
    named: dict[PurePosixPath, File] = {}
    for sedml in reversed(sedmls):
        try:
            sources = _attributes("source", sedml.read())
        except SbmlError:
            continue  # It is reported with the model of the same stem.
        named |= {
            sedml.location.parent / PurePosixPath(name).parent / PurePosixPath(name).stem: sedml for name in sources
        }
    return named | {sedml.location.with_suffix(""): sedml for sedml in sedmls}


def _course_of(model: File, courses: dict[PurePosixPath, File]) -> File | None:
    return courses.get(model.location.with_suffix(""))


def _attributes(name: str, xml: str) -> list[str]:
    return [unquote(value) for _, value in re.findall(rf"""\s{name}\s*=\s*(["'])([^<>]{{1,1000}}?)\1""", xml)]
