"""Random rows and writes. Each column has few values, so that reads and writes often meet."""

from contextlib import suppress
from uuid import UUID

from django.contrib.contenttypes.models import ContentType
from django.db import IntegrityError, models, transaction

from shops.cache import deferred_invalidation
from tests.zoo.models import (
    Animal,
    Author,
    Bird,
    Book,
    Chip,
    Country,
    Egg,
    Keeper,
    Note,
    Pen,
    Record,
    Review,
    Shift,
    Species,
    Stop,
    Tag,
    Tour,
)

# Each comes after those that it refers to.
MODELS = [Country, Author, Tag, Book, Review, Note, Keeper, Record, Species, Pen, Animal, Bird]
MODELS += [Chip, Shift, Egg, Tour, Stop, Book.tags.through, Keeper.friends.through]


def values_of(field):
    if field.related_model is ContentType:
        return [ContentType.objects.get_for_model(model).pk for model in (Author, Book)]
    while field.is_relation:
        field = field.target_field
    if isinstance(field, models.UUIDField):
        return [UUID(int=number) for number in range(1, 7)]
    if isinstance(field, models.IntegerField):
        return [1, 2, 3, 4, 5, 6]
    if isinstance(field, models.BooleanField):
        return [False, True]
    return list("abcdef") if field.unique else list("abc")


def columns(model):
    return [f for f in model._meta.concrete_fields if not isinstance(f, models.DateTimeField)]


def _value(random, field):
    if field.null and random.random() < 0.25:
        return None
    if field.is_relation and field.db_constraint and not field.remote_field.parent_link:
        rows = field.related_model._base_manager.values_list(field.target_field.attname, flat=True)
        return random.choice(sorted(rows) or [None])
    return random.choice(values_of(field))


def _insert(random, model):
    row = model(**{field.attname: _value(random, field) for field in columns(model)})
    if model is Bird:
        row.pk = row.id  # Its two tables must agree on its key.
    row.save()  # It replaces every value of a row that has this key already.
    return f"save {vars(row)}"


def _some(random, model):
    field = model._meta.pk if random.random() < 0.8 else random.choice(columns(model))
    where = {field.attname: random.choice(values_of(field))}
    return model._base_manager.filter(**where), where


def _update(random, model):
    rows, where = _some(random, model)
    fields = [field for field in columns(model) if not field.primary_key or random.random() < 0.2]
    field = random.choice(fields or columns(model))
    value = _value(random, field)
    return rows.update(**{field.attname: value}) and f"set {field.name}={value} where {where}"


def _delete(random, model):
    rows, where = _some(random, model)
    return rows.delete()[0] and f"delete where {where}"


def _attempt(action, random, model):
    with suppress(IntegrityError), transaction.atomic():
        done = action(random, model)
        return done and f"{model.__name__}: {done}"


def fill(random):
    with deferred_invalidation():
        for model in MODELS:
            for _ in range(7):
                _attempt(_insert, random, model)


def write(random, among=MODELS):
    """Change at least one row, and return its model and what was done."""
    while True:
        action = random.choices([_insert, _update, _delete], [4, 5, 1])[0]
        if done := _attempt(action, random, model := random.choice(among)):
            return model, done
