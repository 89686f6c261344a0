"""Random reads of the zoo. Each is a function whose result depends on the rows alone."""

from contextlib import suppress

from django.db import DatabaseError
from django.db.models import (
    Count,
    Exists,
    F,
    FilteredRelation,
    OuterRef,
    Prefetch,
    Q,
    Subquery,
    Window,
)
from django.db.models.functions import DenseRank

from shops.cache.sources.rows.relations import is_to_many, relations_of
from tests.reads.random_rows import MODELS, columns, values_of


def relations(model, *, to_many=True):
    """By the attribute that follows each."""
    return {
        attribute: field
        for attribute, field in relations_of(model).items()
        if field.related_model in MODELS and (to_many or not is_to_many(field))
    }


class Queries:
    def __init__(self, random):
        self.random = random

    def any(self):
        shapes = [self.instances] * 4 + [self.prefetched] * 2 + [self.values] * 2
        shapes += [self.aggregate, self.grouped, self.window, self.union, self.subquery]
        shapes += [self.filtered_relation, self.exists]
        while True:
            query = self.random.choice(shapes)(self.random.choice(MODELS))
            with suppress(DatabaseError):  # Django writes invalid SQL for a few.
                query()
                return query

    def instances(self, model):
        paths = [self.walk(model, self.random.randint(1, 2), to_many=False) for _ in range(2)]
        joins = ["__".join(field.name for _, field in path) for path in paths if path]
        rows = self.rows(model).select_related(*joins) if joins else self.rows(model)
        if self.chance(0.2):
            rows = rows.distinct()
        rows = self.sliced(rows.order_by(self.order(model), "pk"))
        return lambda: [[follow(row, path) for path in paths] for row in rows.all()]

    def prefetched(self, model):
        path, rows = self.walk(model, self.random.randint(1, 2)), self.rows(model)
        if path:
            last = path[-1][1]
            narrowed = is_to_many(last) and self.chance(0.4)
            lookup = "__".join(attribute for attribute, _ in path)
            rows = rows.prefetch_related(
                Prefetch(lookup, self.rows(last.related_model) if narrowed else None)
            )
        return lambda: in_order(follow(row, path) for row in rows.all())

    def values(self, model):
        names = [self.column(model)[0] for _ in range(self.random.randint(1, 3))]
        rows = self.rows(model).values_list(*names)
        rows = self.sliced((rows.distinct() if self.chance(0.3) else rows).order_by(*names))
        return lambda: list(rows.all())

    def aggregate(self, model):
        rows, name = self.rows(model), self.column(model)[0]
        count = Count(name, distinct=self.chance(0.5), filter=self.condition(model))
        return lambda: (rows.aggregate(count=count), rows.count())

    def grouped(self, model):
        rows = self.rows(model).values_list(self.column(model)[0], self.column(model)[0])
        rows = rows.annotate(count=Count(self.column(model)[0], distinct=True))
        rows = rows.filter(count__gt=1) if self.chance(0.4) else rows
        return lambda: in_order(rows.all())

    def window(self, model):
        part = self.column(model, to_many=False)[0]
        rank = Window(DenseRank(), partition_by=part, order_by=self.order(model))
        rows = self.rows(model).annotate(rank=rank)
        rows = rows.filter(rank=1) if self.chance(0.5) else rows
        return lambda: in_order(rows.values_list("pk", "rank"))

    def union(self, model):
        first, second = (self.rows(model).values_list("pk") for _ in range(2))
        rows = self.random.choice([first.union, first.intersection, first.difference])(second)
        return lambda: in_order(rows.all())

    def subquery(self, model):
        inner = self.correlated(model)
        first = inner.order_by("pk").values(self.column(inner.model, to_many=False)[0])[:1]
        rows = self.rows(model).annotate(first=Subquery(first))
        return lambda: in_order(rows.values_list("pk", "first"))

    def filtered_relation(self, model):
        if not relations(model):
            return self.values(model)
        field = self.random.choice(list(relations(model).values()))
        tested, output = (self.random.choice(columns(field.related_model)) for _ in range(2))
        condition = Q(**{f"{field.name}__{tested.name}": self.random.choice(values_of(tested))})
        rows = self.rows(model).annotate(other=FilteredRelation(field.name, condition=condition))
        return lambda: in_order(rows.values_list("pk", f"other__{output.name}"))

    def exists(self, model):
        return self.rows(model).exists

    def rows(self, model, depth=2):
        rows = model._base_manager.all()
        if self.chance(0.7):  # As most real queries do, it looks rows up by a key.
            keys = [field for field in columns(model) if field.unique or field.is_relation]
            field = self.random.choice(keys)
            rows = rows.filter(self.comparison(field.name, field))
        if self.chance(0.5):
            rows = (rows.exclude if self.chance(0.2) else rows.filter)(self.condition(model, depth))
        return rows

    def condition(self, model, depth=0):
        name, field = self.column(model)
        kind = self.random.choice(["test"] * 5 + ["and", "or", "not", "in", "exists", "column"])
        if kind == "test" or depth == 0:
            return self.comparison(name, field)
        if kind == "in":
            return Q(pk__in=self.rows(model, depth - 1).values("pk"))
        if kind == "exists":
            exists = Exists(self.correlated(model))
            return Q(exists if self.chance(0.5) else ~exists)
        if kind == "column":
            other, other_field = self.column(model, to_many=False)
            alike = type(values_of(field)[0]) is type(values_of(other_field)[0])
            return Q(**{name: F(other)}) if alike else self.comparison(name, field)
        first, second = (self.condition(model, depth - 1) for _ in range(2))
        return {"and": first & second, "or": first | second, "not": ~first}[kind]

    def comparison(self, name, field):
        some = self.random.sample(values_of(field), 2)
        lookups = [("exact", some[0]), ("in", some)] * 3
        lookup, value = self.random.choice(
            [*lookups, ("gt", some[0]), ("isnull", self.chance(0.5))]
        )
        return Q(**{f"{name}__{lookup}": value})

    def correlated(self, model):
        """Rows of any model, one of whose columns equals one of the outer row's."""
        outer, field = self.column(model, to_many=False)
        alike = [(m, f) for m in MODELS for f in columns(m) if values_of(f) == values_of(field)]
        inner, column = self.random.choice(alike)
        rows = inner._base_manager.filter(**{column.name: OuterRef(outer)})
        return rows.filter(self.condition(inner)) if self.chance(0.3) else rows

    def walk(self, model, steps, *, to_many=True):
        """Some relations in a row, each as its attribute and its field."""
        path = []
        for _ in range(steps):
            if choices := list(relations(model, to_many=to_many).items()):
                path.append(self.random.choice(choices))
                model = path[-1][1].related_model
        return path

    def column(self, model, *, to_many=True):
        steps = self.random.choice([0, 0, 1, 1, 2])
        path = [field for _, field in self.walk(model, steps, to_many=to_many)]
        path.append(self.random.choice(columns(path[-1].related_model if path else model)))
        return "__".join(field.name for field in path), path[-1]

    def order(self, model):
        return self.random.choice(["", "-"]) + self.column(model, to_many=False)[0]

    def sliced(self, rows):
        start = self.random.randint(0, 1)
        return rows[start : start + 2] if self.chance(0.4) else rows

    def chance(self, share):
        return self.random.random() < share


def follow(row, path):
    """The row's values, and those of the rows along the path."""
    if row is None:
        return None
    values = [getattr(row, field.attname) for field in columns(type(row))]
    if not path:
        return values
    (attribute, field), *rest = path
    reached = getattr(row, attribute, None)
    if is_to_many(field):
        return values, in_order(follow(each, rest) for each in reached.all())
    return values, follow(reached, rest)


def in_order(rows):
    return sorted(rows, key=repr)
