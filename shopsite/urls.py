from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

urlpatterns = [
    path("api/", include("shops.urls")),  # First, because patterns are tried in order.
    path("admin/", admin.site.urls),
    path("", include("shops.cache.urls")),
    path("", RedirectView.as_view(url="/api/shops/")),
]
