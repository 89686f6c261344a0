"""Rows from CSV, as spreadsheets save it."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from statistics import mode
from typing import NamedTuple

from shops.importing.cells import READERS, BadCell
from shops.importing.rows import BadFile, Row, header_key, wanted_headers

DELIMITERS = ",;\t"
SAMPLE_LINES = 100  # The header must be among these.

Record = tuple[int, list[str]]  # The line that it starts on, and its cells.


class Layout(NamedTuple):
    delimiter: str
    header_line: int  # 0 if there is no header
    header: list[str]  # All empty if there is none.


def read_csv(lines: Iterator[str], chosen: dict[str, str], unused: list[str]) -> Iterator[Row]:
    """The file's rows. Adds the columns that no field takes to `unused`."""
    start = list(islice(lines, SAMPLE_LINES))
    samples = {delimiter: _sample(start, delimiter) for delimiter in DELIMITERS}
    if "name" in chosen and all(header.isdecimal() for header in chosen.values()):
        delimiter, header_line, header = _layout_by_numbers(samples, chosen)
    else:
        delimiter, header_line, header = _layout_by_header(samples, chosen)

    positions = _positions(header, chosen)
    labels = [f"{n} {text!r}" if text else str(n) for n, text in enumerate(header, 1)]
    columns = {field: labels[position] for field, position in positions.items()}
    unused += [label for n, label in enumerate(labels) if n not in positions.values()]
    # Some programs end every row but the header with a delimiter.
    widths = [len(cells) for line, cells in samples[delimiter] if line > header_line]
    widest = max(len(header), min(widths, default=0))

    for line, cells in _records(chain(start, lines), delimiter):
        if line <= header_line or cells == header:  # Files that were joined repeat the header.
            continue
        row = Row(line, {}, columns, {})
        # Others leave out a row's last empty cells. A cell on its own is more likely a note.
        if len(cells) > widest or any(cells[len(header) :]) or len(cells) == 1 < len(header):
            row.errors[""] = (
                f"Expected {len(header)} cells with {delimiter!r} between them, not {len(cells)}. "
                f"A cell that holds a {delimiter!r} needs double quotes around it."
            )
        else:
            _fill(row, cells + [""] * (len(header) - len(cells)), positions)
        yield row


def _fill(row: Row, cells: list[str], positions: dict[str, int]) -> None:
    for field, position in positions.items():
        row.data[field] = cells[position]
        if read := READERS.get(field):
            try:
                row.data[field] = read(cells[position])
            except BadCell as error:
                row.errors[field] = str(error)


def _records(lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    """Those that are not empty."""
    # Strict, or a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadFile(
            f"Line {line} is not valid CSV ({error}). Is a double quote missing or out of place?"
        ) from None


def _sample(lines: list[str], delimiter: str) -> list[Record]:
    records: list[Record] = []
    with suppress(BadFile):  # The delimiter is wrong, or the sample ends inside a cell.
        records.extend(_records(lines, delimiter))
    return records


def _layout_by_header(samples: dict[str, list[Record]], chosen: dict[str, str]) -> Layout:
    """The header is the first row of those that name the most fields."""
    wanted = wanted_headers(chosen)
    layouts = [Layout(each, *record) for each, records in samples.items() for record in records]
    if not layouts:
        raise BadFile("The file has no rows, or a double quote is out of place in its first.")

    def fields_named(layout: Layout) -> int:
        return len({header_key(cell) for cell in layout.header}.intersection(wanted.values()))

    best = max(layouts, key=fields_named)
    if not fields_named(best):
        raise BadFile(
            f"None of the first {SAMPLE_LINES} lines is a header with a column "
            f"{chosen.get('name', 'name')!r}. The first is {','.join(best.header)[:200]!r}. "
            "Give --column name=HEADER, or a number if there is no header: --column name=1. "
            "Cells need a comma, a semicolon or a tab between them."
        )
    return best


def _layout_by_numbers(samples: dict[str, list[Record]], chosen: dict[str, str]) -> Layout:
    """The delimiter is the one that splits most rows, or else the one that splits all alike."""
    widths = {
        each: [len(cells) for _, cells in records] or [1] for each, records in samples.items()
    }
    splitting = [each for each in DELIMITERS if mode(widths[each]) > 1] or [","]
    needed = max(map(int, chosen.values()))
    fitting = [each for each in splitting if mode(widths[each]) >= needed] or splitting[:1]
    even = [each for each in fitting if len(set(widths[each])) == 1] or fitting
    if len(even) > 1:
        names = " or ".join(map(repr, even))
        raise BadFile(f"The delimiter may be {names}. Add a header line, which will settle it.")
    (delimiter,) = even
    for line, cells in samples[delimiter][:1]:
        if "name" in map(header_key, cells):  # It has a header after all.
            return Layout(delimiter, line, cells)
    return Layout(delimiter, 0, [""] * mode(widths[delimiter]))


def _positions(header: list[str], chosen: dict[str, str]) -> dict[str, int]:
    """The index of each field's column."""
    keys = [header_key(cell) for cell in header]
    positions = {}
    for field, key in wanted_headers(chosen).items():
        found = [n for n, other in enumerate(keys) if other == key]
        if not found and key.isdecimal() and 1 <= int(key) <= len(header):
            found = [int(key) - 1]
        if len(found) > 1:
            raise BadFile(
                f"Columns {found[0] + 1} and {found[1] + 1} are both {header[found[0]]!r}. "
                f"Choose one, as in --column {field}={found[0] + 1}."
            )
        if found:
            positions[field] = found[0]
        elif field in chosen or field == "name":
            known = ", ".join(repr(cell) for cell in header if cell) or f"1 to {len(header)}"
            raise BadFile(
                f"There is no column {chosen.get(field, field)!r}. "
                f"Give --column {field}=HEADER with one of: {known}."
            )
    return positions
