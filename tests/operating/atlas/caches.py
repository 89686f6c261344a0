from django.conf import settings

from atlas.models import City, Ticket
from shops.cache import ModelCache

if "rows" in settings.PARTS:
    from rest_framework.serializers import ModelSerializer

    class CitySerializer(ModelSerializer):
        class Meta:
            model = City
            fields = ["name"]

    class TicketSerializer(ModelSerializer):
        class Meta:
            model = Ticket
            fields = ["id"]

    city_cache = ModelCache(CitySerializer)
    ticket_cache = ModelCache(TicketSerializer) if "admin" in settings.PARTS else None
