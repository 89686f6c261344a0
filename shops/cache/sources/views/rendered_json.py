"""A cached JSON body as DRF's Response, since middleware tests for that class."""

from typing import Any

from django.http import HttpResponse
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response

from .responses import Rendered


class RenderedJson(Rendered, Response):
    accepted_renderer = JSONRenderer()
    content_type = context_data = None
    template_name = _post_render_callbacks = ()

    def __init__(self, content: bytes, **options: Any) -> None:
        HttpResponse.__init__(self, content, **options)
        self.renderer_context: dict[str, Any] = {}

    @classmethod
    def can_stand_for(cls, response: Any) -> bool:
        """Whether parsing its body gives back its `data`."""
        is_stock = type(response.accepted_renderer) is JSONRenderer
        return is_stock and response.data is not None and "Content-Encoding" not in response

    @classmethod
    def twin_of(cls, response: Response) -> "RenderedJson":
        """A response that has just been rendered, with the `render` below."""
        twin = cls.__new__(cls)
        vars(twin).update(vars(response))
        return twin

    @property
    def render(self) -> Any:
        """Hidden from Django, until middleware that has edited `data` clears `_is_rendered`."""
        if self.is_rendered:
            raise AttributeError("A cached response is already rendered.")
        return super().render
