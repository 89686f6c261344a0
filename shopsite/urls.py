from django.contrib import admin
from django.urls import include, path

from shops import urls as api
from shops.admin.pickers import PickerView
from shops.admin.users import change_own_password

urlpatterns = [
    *api.urlpatterns,  # First, and not through include(), which would add a tenth to a hit.
    path("admin/autocomplete/", admin.site.admin_view(PickerView.as_view(admin_site=admin.site))),
    path("admin/password_change/", admin.site.admin_view(change_own_password)),
    path("admin/", admin.site.urls),
    path("", include("shops.cache.urls")),
    path("", api.index, name="home"),
]
