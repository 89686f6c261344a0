"""Every kind of key, relation and manager."""

import uuid
from contextvars import ContextVar

from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
from django.contrib.contenttypes.models import ContentType
from django.db import models

# By model: what its default manager does to its queryset for the present caller.
manager_rules = ContextVar("manager_rules")


class Country(models.Model):
    name = models.CharField(max_length=100)


class Author(models.Model):
    name = models.CharField(max_length=100)
    country = models.ForeignKey(Country, models.SET_NULL, null=True)
    notes = GenericRelation("Note")


class Tag(models.Model):
    name = models.CharField(max_length=100)


class Book(models.Model):
    title = models.CharField(max_length=200)
    copies = models.PositiveIntegerField(default=1)
    author = models.ForeignKey(Author, models.CASCADE)
    tags = models.ManyToManyField(Tag)
    notes = GenericRelation("Note")


class Review(models.Model):
    book = models.ForeignKey(Book, models.CASCADE, related_name="reviews")
    stars = models.PositiveSmallIntegerField()


class Note(models.Model):
    text = models.CharField(max_length=100)
    # The zoo has no migrations, so its tables are made before that of the content types.
    content_type = models.ForeignKey(ContentType, models.CASCADE, "+", db_constraint=False)
    object_id = models.PositiveIntegerField()
    about = GenericForeignKey()

    class Meta:
        indexes = [models.Index(fields=["content_type", "object_id"])]


class Ruled(models.Manager):
    def get_queryset(self):
        rule = manager_rules.get({}).get(self.model, models.QuerySet.all)
        return rule(super().get_queryset())


class Tour(models.Model):
    name = models.CharField(max_length=100, default="")
    tenant = models.CharField(max_length=10, default="", db_index=True)
    ends = models.DateTimeField(null=True)
    guide = models.ForeignKey("Keeper", models.SET_NULL, null=True)

    objects = Ruled()


class Stop(models.Model):
    tour = models.ForeignKey(Tour, models.CASCADE, related_name="stops")
    name = models.CharField(max_length=100, default="")
    hidden = models.BooleanField(default=False)

    objects = Ruled()


class Species(models.Model):
    name = models.CharField(primary_key=True, max_length=200)
    note = models.CharField(max_length=100, default="")


class Pen(models.Model):
    code = models.CharField(max_length=10, unique=True)
    name = models.CharField(max_length=100, default="")


class Keeper(models.Model):
    name = models.CharField(max_length=100)
    boss = models.ForeignKey("self", models.SET_NULL, null=True, related_name="staff")
    friends = models.ManyToManyField("self")


class Animal(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.CharField(max_length=100)
    species = models.ForeignKey(Species, models.CASCADE, null=True)
    pen = models.ForeignKey(Pen, models.CASCADE, to_field="code", null=True)
    keepers = models.ManyToManyField(Keeper, through="Shift")


class Shift(models.Model):
    animal = models.ForeignKey(Animal, models.CASCADE)
    keeper = models.ForeignKey(Keeper, models.CASCADE)
    day = models.CharField(max_length=10, default="Monday")


class Chip(models.Model):
    animal = models.OneToOneField(Animal, models.CASCADE, primary_key=True)
    number = models.IntegerField()


class Bird(Animal):
    wingspan = models.IntegerField(default=0)


class Egg(models.Model):
    mother = models.ForeignKey(Bird, models.CASCADE)


class Star(Animal):
    class Meta:
        proxy = True


class Record(models.Model):
    """Some tests route it to the second database."""

    text = models.TextField()
    keeper = models.ForeignKey(Keeper, models.DO_NOTHING, "+", null=True, db_constraint=False)


class Published(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(hidden=False).select_related("keeper")


class Sign(models.Model):
    """Stock fields, and a manager that hides rows and joins a table that nobody shows."""

    hidden = models.BooleanField(default=False)
    keeper = models.ForeignKey(Keeper, models.SET_NULL, null=True)
    context = models.TextField(default="")
    kind = models.CharField(max_length=1, choices=[("i", "Information")], default="i")
    cost = models.DecimalField(max_digits=5, decimal_places=2, default="1.50")
    width = models.FloatField(default=0.1)
    made = models.DateTimeField(auto_now_add=True)
    day = models.DateField(auto_now_add=True)
    hour = models.TimeField(default="09:00")
    lasts = models.DurationField(null=True)
    extra = models.JSONField(default=dict)
    email = models.EmailField(default="")
    address = models.GenericIPAddressField(null=True)
    token = models.UUIDField(default=uuid.uuid4)
    photo = models.FileField(default="lion.jpg")

    objects = Published()
    everything = models.Manager()


class Site(models.Model):
    """Not watched. From Django 6.1 on, the database itself deletes what is in it."""


class House(models.Model):
    site = models.ForeignKey(Site, getattr(models, "DB_CASCADE", models.CASCADE))


class Tank(models.Model):
    house = models.ForeignKey(House, getattr(models, "DB_CASCADE", models.CASCADE))
    cleaned_at = models.ForeignKey(Site, getattr(models, "DB_SET_NULL", models.SET_NULL), null=True)
