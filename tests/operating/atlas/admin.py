from django.contrib import admin

from shops.cache.admin import CacheAdminMixin
from tests.operating.atlas.caches import city_cache
from tests.operating.atlas.models import City


@admin.register(City)
class CityAdmin(CacheAdminMixin, admin.ModelAdmin):
    cache = city_cache
