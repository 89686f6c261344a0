"""Whose entries an operator means: keys follow the language and the time zone."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo

from django.conf import settings
from django.http import HttpRequest
from django.middleware.locale import LocaleMiddleware
from django.utils import timezone, translation
from django.utils.module_loading import import_string


@contextmanager
def as_caller(language: str | None = None, time_zone: tzinfo | None = None) -> Iterator[None]:
    """Act as a caller who asks for these, or by default as one who asks for neither."""
    if not language and _negotiates_language():  # It turns "en-us" into "en", for one.
        language = translation.get_language_from_request(HttpRequest())
    # Activating LANGUAGE_CODE, here or on the way out, would change how it is spelt.
    was_default = translation.get_language() == settings.LANGUAGE_CODE
    with translation.override(language, deactivate=was_default), timezone.override(time_zone):
        if not language:
            translation.deactivate()
        yield


def _negotiates_language() -> bool:
    installed = map(import_string, settings.MIDDLEWARE)
    return any(isinstance(each, type) and issubclass(each, LocaleMiddleware) for each in installed)
