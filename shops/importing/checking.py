"""Validates rows, and keeps the good ones on disk until the whole file has been read."""

import pickle
import reprlib
import sqlite3
from collections.abc import Iterator
from typing import Any

from rest_framework.exceptions import ValidationError

from shops.importing.rows import Row
from shops.serializers import ShopSerializer

BATCH_SIZE = 1000


class CheckedRows:
    def __init__(self) -> None:
        self.count = 0
        self._serializer = ShopSerializer()  # One for all rows: building its fields is slow.
        self._disk = sqlite3.connect("")  # A temporary file, which goes when it is closed.
        self._disk.execute("CREATE TABLE rows (line INTEGER PRIMARY KEY, id TEXT UNIQUE, data)")

    def add(self, row: Row) -> list[str]:
        """Keep the row, or return a message for each thing that is wrong with it."""
        errors = row.errors
        if "" not in errors:
            try:
                data = self._serializer.run_validation(row.data)
            except ValidationError as error:
                details: Any = error.detail
                errors = {field: _sentences(each) for field, each in details.items()} | errors
        if not errors and (first := self._keep(row.line, data)):
            errors = {"external_id": f"Line {first} has the same one."}
        return [f"{_place(row, field)}: {message}" for field, message in errors.items()]

    def batches(self) -> Iterator[list[dict[str, Any]]]:
        """The validated data, in the file's order."""
        cursor = self._disk.execute("SELECT data FROM rows ORDER BY line")
        while batch := cursor.fetchmany(BATCH_SIZE):
            yield [pickle.loads(data) for (data,) in batch]

    def close(self) -> None:
        self._disk.close()

    def _keep(self, line: int, data: dict[str, Any]) -> int | None:
        """Store the row, or return the line that has its external id already."""
        key = data.get("external_id")
        try:
            self._disk.execute("INSERT INTO rows VALUES (?, ?, ?)", [line, key, pickle.dumps(data)])
        except sqlite3.IntegrityError:
            return self._disk.execute("SELECT line FROM rows WHERE id = ?", [key]).fetchone()[0]
        self.count += 1
        return None


def _sentences(detail: Any) -> str:
    if isinstance(detail, dict):  # By a list's items.
        return " ".join(f"Item {n + 1}: {_sentences(each)}" for n, each in detail.items())
    return " ".join(detail)


def _place(row: Row, field: str) -> str:
    if field in row.columns:
        value = reprlib.repr(row.data[field])
        return f"Line {row.line}, column {row.columns[field]}, field {field}, value {value}"
    return f"Line {row.line}, field {field}" if field else f"Line {row.line}"
