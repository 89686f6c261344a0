from django.urls import path

from shops.views.shops import ShopDetail

urlpatterns = [
    # First, because routes are tried in order and this is the hot one.
    path("shops/<str:pk>/", ShopDetail.as_view(), name="shop-detail"),
]
