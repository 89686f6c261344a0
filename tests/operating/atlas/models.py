from django.db import models


class City(models.Model):  # noqa: DJ008
    name = models.CharField(primary_key=True, max_length=50)

    class Meta:
        verbose_name_plural = "cities"


class Ticket(models.Model):  # noqa: DJ008
    id = models.UUIDField(primary_key=True)
