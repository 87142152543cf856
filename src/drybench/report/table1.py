"""Table 1: every benchmark's headline metrics, in files and on the terminal."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from drybench.episodes.results import Results
from drybench.report.leaderboard import Leaderboard, leaderboards
from drybench.report.reproduction import reproduction_table
from drybench.report.tables import Cell, Table, joined_data, remove_tables, write_tables
from drybench.report.text import one_line

REPRODUCTION = "table1-reproduction"
_GAP = "  "
_LABEL_WIDTH = 32


def write_table1(results: Results) -> None:
    """Write tables/table1.* and, where recorded episodes have published figures, tables/table1-reproduction.*."""
    folder = results.folder / "tables"
    boards = leaderboards(results)
    main, reproduced = [board.table() for board in boards], _reproductions(boards)
    write_tables(folder, "table1", [*main, *reproduced], joined_data(main))
    if reproduced:
        write_tables(folder, REPRODUCTION, reproduced)
    else:
        remove_tables(folder, REPRODUCTION)


def print_table1(results: Results) -> None:
    """Columns that do not fit the terminal continue in a second block, so that no number is cut."""
    width = max(60, shutil.get_terminal_size((120, 24)).columns)
    boards = leaderboards(results)
    lines = ["Table 1" + " (its files add precision and recall)" * any(b.main != b.headline for b in boards)]
    said: set[str] = set()
    for table in [*(board.table(board.main) for board in boards), *_reproductions(boards)]:
        lines += ["", *textwrap.wrap(one_line(table.title), width), *_blocks(table, width)]
        for note in table.notes:
            if note not in said or note != table.notes[0]:
                lines += textwrap.wrap(one_line(note.replace("Bold:", "*:")), width, subsequent_indent=_GAP)
            said.add(note)
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "replace").decode(encoding), flush=True)


def _reproductions(boards: Sequence[Leaderboard]) -> list[Table]:
    return [table for table in map(reproduction_table, boards) if table]


def _blocks(table: Table, width: int) -> Iterator[str]:
    columns = [
        _column(title, [row[position] for row in table.rows], position < table.labels, width // 2 // table.labels)
        for position, title in enumerate(table.header)
    ]
    labels, rest = columns[: table.labels], columns[table.labels :]
    while rest:
        block = [*labels, rest.pop(0)]
        while rest and sum(_width(column) + len(_GAP) for column in block) + _width(rest[0]) <= width:
            block.append(rest.pop(0))
        yield from _lines(block)


def _column(title: str, cells: Sequence[Cell], is_label: bool, label_width: int) -> list[list[str]]:
    """The lines of each cell, the header first. An interval goes under its number."""
    if is_label:
        return [
            textwrap.wrap(one_line(text), min(label_width, _LABEL_WIDTH)) for text in [title, *(c.text for c in cells)]
        ]
    title = re.sub(" (?=[↑↓])", "", one_line(title))
    body = [[cell.text + "*" * cell.bold, *filter(None, [cell.detail.replace(" ", "")])] for cell in cells]
    return [textwrap.wrap(title, max(10, _width(body)), break_long_words=False), *body]


def _width(column: Sequence[Sequence[str]]) -> int:
    return max((len(line) for cell in column for line in cell), default=0)


def _lines(block: Sequence[list[list[str]]]) -> Iterator[str]:
    widths = [_width(column) for column in block]
    rule = _GAP.join("-" * width for width in widths)
    yield rule
    for position, row in enumerate(zip(*block, strict=True)):
        for parts in zip_longest(*row, fillvalue=""):
            yield _GAP.join(part.ljust(width) for part, width in zip(parts, widths, strict=True)).rstrip()
        if position == 0:
            yield rule
    yield ""
