from django.urls import path

from library.services import titles
from library.views import BookDetail

urlpatterns = [
    path("books/<pk>/", BookDetail.as_view()),
    path("titles/", titles),
]
