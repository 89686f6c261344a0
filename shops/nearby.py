"""Shops near a point, on a round Earth, with no spatial extension."""

import math
from typing import Any, NamedTuple

from django.db.models import F, Q, QuerySet
from django.db.models.functions import ASin, Least, Radians, Sin, Sqrt

from shops.models import Shop

EARTH_RADIUS_M = 6_371_008.8
DISTANCE = "distance_m"


class Point(NamedTuple):
    latitude: float
    longitude: float


def near(shops: QuerySet[Shop], point: Point, within_m: float) -> QuerySet[Shop]:
    """Those shops that are at most `within_m` from the point, each with its `distance_m`."""
    # An index finds the box, so that only the shops in it are measured. The extra metre keeps
    # rounding from leaving out a shop on its edge.
    candidates = shops.filter(_box(point, within_m + 1))
    return candidates.annotate(distance_m=_distance_m(point)).filter(distance_m__lte=within_m)


def _box(point: Point, radius_m: float) -> Q:
    """The least latitudes and longitudes that hold the circle."""
    angle = radius_m / EARTH_RADIUS_M
    south, north = point.latitude - math.degrees(angle), point.latitude + math.degrees(angle)
    band = Q(latitude__range=(max(south, -90), min(north, 90)))
    if south <= -90 or north >= 90:  # Around a pole, every longitude is near.
        return band & Q(longitude__range=(-180, 180))
    reach = math.asin(min(1, math.sin(angle) / math.cos(math.radians(point.latitude))))
    west, east = point.longitude - math.degrees(reach), point.longitude + math.degrees(reach)
    sides = Q(longitude__range=(west, east))
    if west <= -180:  # The box goes on across the date line.
        sides |= Q(longitude__range=(west + 360, 180))
    if east >= 180:
        sides |= Q(longitude__range=(-180, east - 360))
    return band & sides


def _distance_m(point: Point) -> Any:
    """The haversine formula.

    Angles count from the south pole and the date line. That rounds away a coordinate such as
    1e-200, whose square PostgreSQL would refuse as an underflow.
    """
    latitude, longitude = F("latitude") + 90.0, F("longitude") + 180.0
    own_latitude, own_longitude = point.latitude + 90, point.longitude + 180
    along = Sin(Radians(latitude - own_latitude) / 2.0) ** 2.0
    across = Sin(Radians(longitude - own_longitude) / 2.0) ** 2.0
    narrowing = Sin(Radians(latitude)) * math.sin(math.radians(own_latitude))
    return ASin(Sqrt(Least(along + across * narrowing, 1.0))) * (2 * EARTH_RADIUS_M)
