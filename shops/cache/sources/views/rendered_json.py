"""A cached JSON body as DRF's Response, since middleware tests for that class."""

from collections.abc import Callable
from typing import Any

from django.http import HttpResponse
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response

from .responses import Rendered


class RenderedJson(Rendered, Response):
    accepted_renderer = JSONRenderer()
    content_type = context_data = None
    template_name = ()
    _post_render_callbacks: Any = ()

    def __init__(self, content: bytes, **options: Any) -> None:
        HttpResponse.__init__(self, content, **options)
        self.renderer_context: dict[str, Any] = {}

    @classmethod
    def can_stand_for(cls, response: Any) -> bool:
        """Whether parsing its body gives back its `data`."""
        if isinstance(response, cls):
            return True
        is_stock = type(getattr(response, "accepted_renderer", None)) is JSONRenderer
        return is_stock and response.data is not None and "Content-Encoding" not in response

    @classmethod
    def twin_of(cls, response: Response) -> "RenderedJson":
        """A response that has just been rendered, with the `render` below."""
        twin = cls.__new__(cls)
        vars(twin).update(vars(response))
        return twin

    def as_unrendered(self, then: Callable[[Any], Any]) -> "RenderedJson":
        """Rendering it will leave its body as it is, and call `then`."""
        self._body, self._is_rendered, self._post_render_callbacks = self.content, False, [then]
        return self

    @property
    def rendered_content(self) -> Any:
        return vars(self).pop("_body", None) or super().rendered_content

    @property
    def render(self) -> Any:
        """Hidden from Django, until middleware that has edited `data` clears `_is_rendered`."""
        if self.is_rendered:
            raise AttributeError("A cached response is already rendered.")
        return super().render
