from django.conf import settings
from django.urls import include, path

from atlas import views

urlpatterns = [
    path("", include("shops.cache.urls")),
    path("cities/", views.cities),
    path("cities/count/", views.city_count),
    path("city/", views.city),
    path("tickets/", views.tickets),
    path("ticket/", views.ticket),
]

if "admin" in settings.PARTS:
    from django.contrib import admin

    urlpatterns += [path("admin/", admin.site.urls)]
