"""The cache in Django's admin. Nothing imports this module in a project without the admin."""

from django.contrib import admin

from .operating.model_admin import CacheActionsMixin, CacheAdminMixin
from .operating.page_admin import Overview, OverviewAdmin

__all__ = ["CacheActionsMixin", "CacheAdminMixin", "Overview", "OverviewAdmin"]

admin.site.register(Overview, OverviewAdmin)
