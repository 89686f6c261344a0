from django.contrib import admin

from library.caches import book_cache
from library.models import Book
from shops.cache.admin import CacheAdminMixin


@admin.register(Book)
class BookAdmin(CacheAdminMixin, admin.ModelAdmin):
    cache = book_cache
