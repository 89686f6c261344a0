"""Notices a handler that reads more of its request than its entry's name covers."""

from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.utils.functional import SimpleLazyObject

from .attributes import Attributes
from .names import ABOUT_THE_CALLER, CONDITIONS, HOST_AND_PORT, REQUEST_IDS

_ABOUT_THE_URL = CONDITIONS | {
    *HOST_AND_PORT,
    *("CONTENT_LENGTH", "HTTP_CONTENT_LENGTH", "PATH_INFO", "QUERY_STRING", "REQUEST_METHOD"),
    *("SCRIPT_NAME", "SERVER_NAME", "wsgi.url_scheme", "scheme", "path", "root_path"),
}
_EVERYTHING = "every header"


@contextmanager
def watching(attributes: Attributes, *, shared: bool, also: tuple[str, ...] = ()) -> Iterator[None]:
    """Put stand-ins on the request itself, since code may reach it by a thread-local too."""
    request, refuse = attributes.holders.request, attributes.read_set.refuse
    allowed = {*_ABOUT_THE_URL, *also, *(settings.SECURE_PROXY_SSL_HEADER or ())[:1]}

    def note(key: str) -> None:
        if key in allowed:
            return
        if shared:
            refuse(f"It is shared, but reads {key}. Stop sharing it, or stop reading that.")
        elif key in REQUEST_IDS or not key.startswith((*ABOUT_THE_CALLER, "CSRF_COOKIE")):
            refuse(f"It reads {key}, which can differ on every request. Stop that.")

    def note_header(name: str) -> None:
        note(name if name == _EVERYTHING else f"HTTP_{name.upper().replace('-', '_')}")

    def note_change(key: str) -> None:
        if not key.startswith("CSRF_COOKIE"):
            refuse(f"It changes {key}, which a hit cannot. Set an attribute instead.")

    stand_ins: dict[str, Any] = {
        name: _Watched(
            getattr(request, name), note_header if name == "headers" else note, note_change
        )
        for name in ("headers", "META", "environ", "scope")
        if hasattr(request, name)
    }
    for name in ("COOKIES", "session", "user", "auser", "auth") if shared else ():
        if getattr(request, name, None) is not None:
            stand_ins[name] = _stand_in(getattr(request, name), note, f"request.{name}")
    originals = {name: getattr(request, name) for name in stand_ins}
    vars(request).update(stand_ins)
    try:
        with attributes.watching(note if shared else lambda _: None):
            yield
        # A shared handler that touches the session has been refused already.
        if not shared and getattr(getattr(request, "session", None), "modified", False):
            refuse("It or earlier code changes the session. Cache its queries with @cached.")
    finally:
        for name, original in originals.items():
            if vars(request).get(name) is stand_ins[name]:  # Else the handler has replaced it.
                vars(request)[name] = original


def _stand_in(value: Any, note: Callable[[str], None], name: str) -> Any:
    def use() -> Any:
        note(name)
        return value

    return (lambda: use()()) if name == "request.auser" else SimpleLazyObject(use)


class _Watched(MutableMapping[str, Any]):
    def __init__(
        self, items: Any, note: Callable[[str], None], note_change: Callable[[str], None]
    ) -> None:
        self._items, self._note, self._note_change = items, note, note_change

    def __getitem__(self, key: str) -> Any:
        self._note(key)
        return self._items[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._note_change(key)
        self._items[key] = value

    def __delitem__(self, key: str) -> None:
        self._note_change(key)
        del self._items[key]

    def __iter__(self) -> Iterator[str]:
        self._note(_EVERYTHING)
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self.copy())

    def copy(self) -> dict[str, Any]:
        return dict(self)
