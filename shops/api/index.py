"""The front page: a page for browsers, and the same links as JSON for programs."""

from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework.permissions import AllowAny
from rest_framework.renderers import JSONRenderer, TemplateHTMLRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from shops.api.base import WithoutETag


@extend_schema(exclude=True)
class Index(WithoutETag):
    authentication_classes = []
    permission_classes = [AllowAny]
    renderer_classes = [JSONRenderer, TemplateHTMLRenderer]
    patterns: list[Any] = []

    def get(self, request: Request) -> Response:
        routes = [_describe(pattern) for pattern in self.patterns]
        if request.accepted_renderer.format == "html":
            return Response({"routes": routes}, template_name="shops/index.html")
        paths = {route["name"]: route["path"] for route in routes}
        paths |= {name: reverse(name) for name in ["docs", "schema"]}
        paths["admin"] = reverse("admin:index")
        origin = request.build_absolute_uri("/").removesuffix("/")
        return Response({name: origin + path for name, path in paths.items()})


def _describe(pattern: Any) -> dict[str, Any]:
    view = pattern.callback.cls()
    ids = ["ID"] * pattern.pattern.regex.groups
    return {
        "name": pattern.name,
        "path": reverse(pattern.name, args=ids).replace("/ID/", "/{id}/"),
        "example": reverse(pattern.name, args=[1] * len(ids)),
        "methods": [each for each in view.allowed_methods if each not in ("HEAD", "OPTIONS")],
        "summary": view.get_view_description().replace("`", ""),
    }
