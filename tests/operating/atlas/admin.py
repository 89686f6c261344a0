from django.conf import settings
from django.contrib import admin

from atlas import caches
from atlas.models import City
from shops.cache.admin import CacheAdminMixin

if "rows" in settings.PARTS:

    @admin.register(City)
    class CityAdmin(CacheAdminMixin, admin.ModelAdmin):
        cache = caches.city_cache
