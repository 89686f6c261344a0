from django.conf import settings
from django.urls import include, path

urlpatterns = [path("", include("shops.cache.urls"))]

if settings.WITH_ADMIN:
    from django.contrib import admin

    urlpatterns += [path("admin/", admin.site.urls)]
