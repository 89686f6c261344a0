from django.conf import settings
from rest_framework.serializers import ModelSerializer

from shops.cache import ModelCache
from tests.operating.atlas.models import City, Ticket


class CitySerializer(ModelSerializer):
    class Meta:
        model = City
        fields = ["name"]


class TicketSerializer(ModelSerializer):
    class Meta:
        model = Ticket
        fields = ["id"]


city_cache = ModelCache(CitySerializer)
ticket_cache = ModelCache(TicketSerializer) if settings.WITH_ADMIN else None
