from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from shops import urls as api

urlpatterns = [
    *api.urlpatterns,  # First, and not through include(), which would add a tenth to a hit.
    path("admin/", admin.site.urls),
    path("", include("shops.cache.urls")),
    path("", RedirectView.as_view(url="/api/shops/")),
]
