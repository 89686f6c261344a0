"""A cached template's response, for a decorator outside that expects it not to be rendered yet."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from .responses import conditional, flags


def _of_the_real_one(name: str) -> Any:
    return property(
        lambda self: getattr(self._real, name), lambda self, new: setattr(self._real, name, new)
    )


class Editable(TemplateResponse):
    """It renders as `cached`, unless someone asks for what it is made of. Then `run` makes that."""

    rendering_attrs = [*TemplateResponse.rendering_attrs, "_cached", "_real", "_run"]
    context_data = _of_the_real_one("context_data")
    template_name = _of_the_real_one("template_name")

    def __init__(self, request: HttpRequest, cached: HttpResponse, run: Callable[[], Any]) -> None:
        HttpResponse.__init__(self, headers=dict(cached.headers))
        vars(self).update(flags(cached), cookies=cached.cookies, _is_rendered=False)
        self._request, self._cached, self._run = request, cached, run
        self._post_render_callbacks = [Editable._finish]

    @cached_property
    def _real(self) -> Any:
        return self._run()

    @property
    def rendered_content(self) -> Any:
        return (self._real.render() if "_real" in vars(self) else self._cached).content

    def _finish(self) -> HttpResponse:
        if "_real" not in vars(self):
            return conditional(self._request.META, self)
        for name in {*self._cached.headers, *self._real.headers}:
            if self.get(name) == self._cached.get(name):  # Or else a decorator has set it.
                del self[name]
                if name in self._real:
                    self[name] = self._real[name]
        self.cache_cause = self._real.cache_cause
        return self
