from django.db.transaction import non_atomic_requests
from django.urls import path, re_path
from django.views.decorators.http import require_safe
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from shops.api.accounts import LogIn, LogOut, SignUp
from shops.api.errors import no_such_route
from shops.api.index import Index
from shops.api.offers import OfferDetail, Restock, ShopOffers
from shops.api.orders import CancelOrder, OrderDetail, OrderList, PayOrder, PlaceOrder
from shops.api.shops import CategoryList, ShopDetail, ShopList

# Routes are tried in order, so the hot ones come first. The views judge the ids.
# A transaction around a whole request would bypass the cache, or outlast a mutex.
routes = [
    path("api/shops/<str:pk>/", ShopDetail.as_view(), name="shop-detail"),
    path("api/offers/<str:pk>/", OfferDetail.as_view(), name="offer-detail"),
    path(
        "api/offers/<str:pk>/orders/",
        non_atomic_requests(PlaceOrder.as_view()),
        name="offer-orders",
    ),
    path("api/shops/", non_atomic_requests(ShopList.as_view()), name="shop-list"),
    path("api/shops/<str:pk>/offers/", ShopOffers.as_view(), name="shop-offers"),
    path("api/categories/", CategoryList.as_view(), name="category-list"),
    path(
        "api/offers/<str:pk>/restock/", non_atomic_requests(Restock.as_view()), name="offer-restock"
    ),
    path("api/orders/", OrderList.as_view(), name="order-list"),
    path("api/orders/<str:pk>/", OrderDetail.as_view(), name="order-detail"),
    path(
        "api/orders/<str:pk>/cancel/",
        non_atomic_requests(CancelOrder.as_view()),
        name="order-cancel",
    ),
    path("api/orders/<str:pk>/pay/", non_atomic_requests(PayOrder.as_view()), name="order-pay"),
    path("api/auth/signup/", SignUp.as_view(), name="signup"),
    path("api/auth/login/", non_atomic_requests(LogIn.as_view()), name="login"),
    path("api/auth/logout/", LogOut.as_view(), name="logout"),
]
index = Index.as_view(patterns=routes)

urlpatterns = [
    *routes,
    path("api/", index, name="index"),
    path("api/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs/", require_safe(SpectacularSwaggerView.as_view()), name="docs"),
    # Only with the final slash, so that Django still redirects a route that lacks it.
    re_path(r"^api/.*/\Z", no_such_route),
]
