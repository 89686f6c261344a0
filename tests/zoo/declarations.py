"""The zoo's caches. They are kept out of the process's lists, so other tests never see them."""

from contextlib import contextmanager
from unittest.mock import patch

from rest_framework import serializers
from rest_framework.serializers import CharField, IntegerField, SlugRelatedField

from shops.cache import ModelCache, declared
from shops.cache.changes import watched
from shops.cache.sources import declaration
from shops.cache.sources.rows import model_cache
from tests.zoo.models import (
    Animal,
    Author,
    Bird,
    Book,
    Chip,
    Country,
    Egg,
    Keeper,
    Pen,
    Record,
    Review,
    Shift,
    Sign,
    Species,
    Star,
    Tag,
    Tank,
)


@contextmanager
def declaring():
    """Whatever is declared inside is forgotten afterwards."""
    with (
        patch.object(model_cache, "_declared", declared()),
        patch.object(watched, "_declared", set(watched._declared)),
        patch.dict(declaration.declarations),
    ):
        yield
    watched.forget()


class RecordsApart:
    """A router."""

    def db_for_write(self, model, **hints):
        return "second" if model is Record else "default"

    db_for_read = db_for_write


def serializer(model, *names, **fields):
    meta = type("Meta", (), {"model": model, "fields": [*names, *fields]})
    bases = (serializers.ModelSerializer,)
    return type(f"{model.__name__}Serializer", bases, {"Meta": meta, **fields})


def cache_of(model, *names, **fields):
    return ModelCache(serializer(model, *names, **fields))


def with_method(model, method):
    """A serializer whose one field, "value", is what `method(serializer, row)` returns."""

    class WithMethod(serializer(model, value=serializers.SerializerMethodField())):
        get_value = method

    return WithMethod


def text(source):
    return CharField(source=source, allow_null=True)


def each(slug):
    return SlugRelatedField(slug, many=True, read_only=True)


class BookSerializer(serializers.ModelSerializer):
    author = CharField(source="author.name", read_only=True)
    tags = each("name")
    stars = serializers.SerializerMethodField()

    class Meta:
        model = Book
        fields = ["id", "title", "copies", "author", "tags", "stars"]

    def get_stars(self, book):
        return [review.stars for review in book.reviews.all()]


class SignSerializer(serializers.ModelSerializer):
    photo = serializers.FileField(use_url=False)
    photo_url = CharField(source="photo.url")
    label = CharField(source="get_kind_display")
    editor = serializers.HiddenField(default=serializers.CurrentUserDefault())

    class Meta:
        model = Sign
        fields = "__all__"


with declaring():
    already = len(declared())
    book_cache = ModelCache(BookSerializer, related=["reviews"])
    review_cache = cache_of(Review, "stars", country=text("book.author.country.name"))
    tag_cache = cache_of(Tag, "name", book_set=each("title"))
    country_cache = cache_of(
        Country, author_set=serializer(Author, "name", book_set=each("title"))(many=True)
    )
    species_cache = cache_of(Species, "name", "note", animal_set=each("name"))
    pen_cache = cache_of(Pen, "name", animal_set=each("name"))
    keeper_cache = cache_of(
        Keeper, "name", boss=text("boss.name"), staff=each("name"), friends=each("name")
    )
    animal_cache = cache_of(
        Animal,
        "name",
        pen=text("pen.name"),
        note=text("species.note"),
        chip=IntegerField(source="chip.number"),
        wingspan=IntegerField(source="bird.wingspan"),
        keepers=each("name"),
        shift_set=serializer(Shift, "day")(many=True),
    )
    chip_cache = cache_of(Chip, "number", name=text("animal.name"))
    bird_cache = cache_of(Bird, "name", "wingspan", pen=text("pen.name"), keepers=each("name"))
    egg_cache = cache_of(Egg, mother=text("mother.name"))
    tank_cache = cache_of(Tank, "cleaned_at")
    star_cache = cache_of(Star, "name")
    sign_cache = ModelCache(SignSerializer)
    CACHES = declared()[already:]
    WATCHED = set(watched._declared)
