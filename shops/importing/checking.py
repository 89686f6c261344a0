"""Validates rows, and keeps the good ones on disk until the whole file has been read."""

import pickle
import reprlib
import sqlite3
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from rest_framework.exceptions import ValidationError
from rest_framework.fields import empty

from shops.importing.rows import FIELDS, Row
from shops.serializers import ShopSerializer

BATCH_SIZE = 5000
REMEMBERED_VALUES = 1000  # For each field.
MAX_REMEMBERED_LENGTH = 100


class CheckedRows:
    def __init__(self) -> None:
        self.count = 0
        serializer = ShopSerializer()
        self._checks = {name: _check_of(serializer, name) for name in FIELDS}
        self._disk = sqlite3.connect("")  # A temporary file, which goes when it is closed.
        self._disk.execute("CREATE TABLE rows (line INTEGER PRIMARY KEY, id TEXT UNIQUE, data)")

    def add(self, row: Row) -> list[str]:
        """Keep the row, or return a message for each thing that is wrong with it."""
        data, errors = {}, row.errors
        if "" not in errors:
            for field, value in ({"name": empty} | row.data).items():
                try:
                    data[field] = self._checks[field](value)
                except ValidationError as error:
                    errors.setdefault(field, _sentences(error.detail))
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


def _check_of(serializer: ShopSerializer, name: str) -> Callable[[Any], Any]:
    """What the serializer does with one field. Running the whole of it takes twice as long."""
    field, more = serializer.fields[name], getattr(serializer, f"validate_{name}", None)

    def check(value: Any) -> Any:
        value = field.run_validation(value)
        return more(value) if more else value

    remembered = lru_cache(REMEMBERED_VALUES)(check)  # Many shops share an area or a category.
    return lambda value: (
        remembered if isinstance(value, str) and len(value) <= MAX_REMEMBERED_LENGTH else check
    )(value)


def _sentences(detail: Any) -> str:
    if isinstance(detail, dict):  # By a list's items.
        return " ".join(f"Item {n + 1}: {_sentences(each)}" for n, each in detail.items())
    return " ".join(detail)


def _place(row: Row, field: str) -> str:
    if field in row.columns:
        value = reprlib.repr(row.data[field])
        return f"Line {row.line}, column {row.columns[field]}, field {field}, value {value}"
    return f"Line {row.line}, field {field}" if field else f"Line {row.line}"
