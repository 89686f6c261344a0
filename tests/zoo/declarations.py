from rest_framework import serializers
from rest_framework.serializers import CharField, IntegerField, SlugRelatedField

from library.models import Author, Country, Review, Tag
from shops.cache import ModelCache
from zoo.models import (
    Animal,
    Bird,
    Chip,
    Egg,
    Keeper,
    Pen,
    Record,
    Shift,
    Sign,
    Species,
    Star,
    Tank,
)


def serializer(model, *names, **fields):
    meta = type("Meta", (), {"model": model, "fields": [*names, *fields]})
    bases = (serializers.ModelSerializer,)
    return type(f"{model.__name__}Serializer", bases, {"Meta": meta, **fields})


def cached(model, *names, **fields):
    return ModelCache(serializer(model, *names, **fields))


def text(source):
    return CharField(source=source, allow_null=True)


def each(slug):
    return SlugRelatedField(slug, many=True, read_only=True)


review_cache = cached(Review, "stars", country=text("book.author.country.name"))
tag_cache = cached(Tag, "name", book_set=each("title"))
country_cache = cached(
    Country, author_set=serializer(Author, "name", book_set=each("title"))(many=True)
)
species_cache = cached(Species, "name", "note", animal_set=each("name"))
pen_cache = cached(Pen, "name", animal_set=each("name"))
keeper_cache = cached(
    Keeper, "name", boss=text("boss.name"), staff=each("name"), friends=each("name")
)
animal_cache = cached(
    Animal,
    "name",
    pen=text("pen.name"),
    note=text("species.note"),
    chip=IntegerField(source="chip.number"),
    wingspan=IntegerField(source="bird.wingspan"),
    keepers=each("name"),
    shift_set=serializer(Shift, "day")(many=True),
)
chip_cache = cached(Chip, "number", name=text("animal.name"))
bird_cache = cached(Bird, "name", "wingspan", pen=text("pen.name"), keepers=each("name"))
egg_cache = cached(Egg, mother=text("mother.name"))
record_cache = cached(Record, "text")
tank_cache = cached(Tank, "cleaned_at")
star_cache = cached(Star, "name")


class SignSerializer(serializers.ModelSerializer):
    photo = serializers.FileField(use_url=False)
    photo_url = CharField(source="photo.url")
    label = CharField(source="get_kind_display")
    editor = serializers.HiddenField(default=serializers.CurrentUserDefault())

    class Meta:
        model = Sign
        fields = "__all__"


sign_cache = ModelCache(SignSerializer)
