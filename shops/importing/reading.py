"""Rows from a text file, in whichever format it has."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

from shops.importing.csv_file import SAMPLE_LINES, read_csv
from shops.importing.json_lines import read_json_lines
from shops.importing.rows import BadFile, Row

MAX_LINE_LENGTH = 1_000_000


def read_rows(file: TextIO, chosen: dict[str, str], unused: list[str]) -> Iterator[Row]:
    """`chosen` has the headers that --column gave, by field. Adds other columns to `unused`."""
    lines = _lines(file)
    start = list(islice(lines, SAMPLE_LINES))
    text = "".join(start)
    if re.match(r"\s*\[\s*\{", text):
        raise BadFile("This is a JSON array. Put one object on each line, as `jq -c '.[]'` does.")
    read = read_json_lines if re.match(r'\s*\{\s*["}]', text) else read_csv
    return read(chain(start, lines), chosen, unused)


def _lines(file: TextIO) -> Iterator[str]:
    try:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise BadFile(f"Line {number} is over {MAX_LINE_LENGTH:,} characters long.")
            yield line.removeprefix("\N{BYTE ORDER MARK}") or "\n"
    except UnicodeError as error:
        raise BadFile(
            f"The file is not {file.encoding} text ({error}). Save it as UTF-8 CSV, or give its "
            "encoding, as in --encoding cp1252, --encoding gb18030 or --encoding utf-16."
        ) from None
