"""Reads the environment for the settings."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from zoneinfo import available_timezones

import platformdirs
from django.core.exceptions import ImproperlyConfigured

PACKAGE = Path(__file__).resolve().parent
IS_CHECKOUT = (PACKAGE.parent / "manage.py").exists() and (PACKAGE.parent / "fixtures").exists()


class SetupError(ImproperlyConfigured):
    """A fault in the environment that one line explains, with no traceback."""


def text(name: str) -> str:
    return os.environ.get(name, "").strip()


def items(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def flag(name: str) -> bool:
    value = text(name).lower()
    if value in ("1", "true", "yes", "on"):
        return True
    if value in ("", "0", "false", "no", "off"):
        return False
    raise SetupError(f"{name} must be 1 or 0, not {value!r}.")


def count(name: str, default: int) -> int:
    value = text(name) or str(default)
    if not value.isdecimal():
        raise SetupError(f"{name} must be a whole number, not {value!r}.")
    return int(value)


def origins(name: str) -> list[str]:
    found = [url.rstrip("/").lower() for url in items(name)]
    for origin in found:
        if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/?#]+", origin):
            raise SetupError(f"{name} takes origins such as https://example.com, not {origin!r}.")
    return found


def time_zone(name: str) -> str:
    if not (value := text(name)):
        return "UTC"
    for zone in available_timezones():
        if zone.lower() == value.lower():
            return zone
    raise SetupError(f"{name} must be a time zone such as Europe/Paris, not {value!r}.")


def data_dir() -> Path:
    default = PACKAGE.parent / ".data" if IS_CHECKOUT else platformdirs.user_data_dir("shopsite")
    return Path(text("SHOPSITE_DATA_DIR") or default).expanduser().resolve()


def fixtures_dir() -> Path:
    return (PACKAGE.parent if IS_CHECKOUT else PACKAGE) / "fixtures"


def data_file(name: str) -> Path:
    """A path in the data directory, which is made only once something needs it."""
    directory = data_dir()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot make {directory} (SHOPSITE_DATA_DIR): {error}") from error
    return directory / name


def generated_secret_key() -> str:
    path = data_file("secret_key")
    if not path.exists():
        # A link is atomic and never overwrites, so processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()
