from django.urls import re_path

from .operating import views

app_name = "shopcache"
urlpatterns = [  # A probe takes a redirect for success, so both spellings answer.
    re_path(r"^healthz/?\Z", views.healthz, name="healthz"),
    re_path(r"^metrics/?\Z", views.metrics, name="metrics"),
]
