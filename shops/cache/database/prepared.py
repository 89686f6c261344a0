"""A query that is compiled once. Compiling one costs Django more than running it."""

import threading
from typing import Any

from django.db import connections
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.query import ModelIterable

_KEY = object()  # Stands for the primary key among the query's parameters.


class ByPrimaryKey(threading.local):
    """`list(rows.filter(pk=pk))`, for a queryset whose SQL is the same at every use.

    Django's compiler belongs to one connection, so each thread keeps its own. Three steps
    of that private copy return what they did the first time, and the rest is the ORM as usual.
    """

    def __init__(self, rows: QuerySet[Any]) -> None:
        self._unfiltered = rows
        self._connection: Any = None

    def __call__(self, pk: Any) -> list[Any]:
        connection = connections[self._unfiltered.db]
        if connection is not self._connection:
            self._compile(connection)
        key = self._rows.model._meta.pk.get_db_prep_value(pk, connection)
        params = [key if each is _KEY else each for each in self._params]
        self._compiler.as_sql = lambda: (self._sql, params)
        return list(ModelIterable(self._rows))

    def _compile(self, connection: Any) -> None:
        rows: Any = self._unfiltered.using(connection.alias).order_by()
        rows = rows.filter(pk=RawSQL("%s", [_KEY]))
        compiler = rows.query.get_compiler(connection.alias)
        self._sql, self._params = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select])
        compiler.get_converters = lambda _columns: converters
        rows.query.get_compiler = lambda using: compiler
        self._rows, self._compiler, self._connection = rows, compiler, connection
