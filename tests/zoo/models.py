"""Every kind of key and relation that the library lacks."""

import uuid

from django.db import models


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
    """Routed to the second database."""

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
