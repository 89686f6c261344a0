"""A digest of the deployed code, so that each deploy has its own entries.

Files are read at start-up: by the first request, a deploy may have replaced them.
"""

import os
import sys
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings

from ..conf import config
from ..digest import digest

_SUFFIXES = (".py", ".mo", ".html", ".txt", ".xml", ".jinja", ".jinja2", ".sql")
_NOT_CODE = {"__pycache__", "media", "node_modules", "site-packages", "static"}
_SETTINGS = ("LANGUAGE_CODE", "MEDIA_URL", "STATIC_URL", "TIME_ZONE", "USE_TZ")


@cache
def project_digest() -> str:
    """Of the project's source files and templates, and of the versions that are installed."""
    if config().release:
        return config().release
    own = [os.environ.get("DJANGO_SETTINGS_MODULE", ""), str(getattr(settings, "ROOT_URLCONF", ""))]
    packages = set(filter(None, map(_package_of, own)))
    local = {
        package
        for package in [*packages, *(_package_of(app.name) for app in apps.get_app_configs())]
        if package and not {"site-packages", "dist-packages"} & set(package.parts)
    }
    for root in {package.parent for package in local}:  # Also code that is in no app.
        local.update(root.glob("*.py"), (init.parent for init in root.glob("*/__init__.py")))
    engines: list[Any] = settings.TEMPLATES
    folders = [folder for engine in engines for folder in engine.get("DIRS", ())]
    paths = {*packages, *local, *(Path(each) for each in (*folders, *settings.LOCALE_PATHS))}
    versions = {each.name for entry in sys.path for each in Path(entry).glob("*.dist-info")}
    return digest(sorted(map(_files_digest, paths)), sorted(versions), sys.version_info[:2])


def package_digest(module: str) -> str:
    """Of the package that declares something, which may be reinstalled under the same version."""
    package = None if config().release else _package_of(module)
    return _files_digest(package) if package else ""


@cache
def settings_digest() -> str:
    """Of the settings that commonly shape an answer."""
    formats = {
        key: value
        for key, value in getattr(settings, "REST_FRAMEWORK", {}).items()
        if key.endswith(("_FORMAT", "_JSON", "_TO_STRING", "_USE_URL", "PAGE_SIZE"))
    }
    return digest(formats, [str(getattr(settings, name)) for name in _SETTINGS])


def _package_of(module: str) -> Path | None:
    """The folder or the file of its top-level package."""
    top = sys.modules.get(module.partition(".")[0])
    path = next(iter(getattr(top, "__path__", ())), getattr(top, "__file__", None))
    return Path(path).resolve() if path else None


@cache
def _files_digest(path: Path) -> str:
    """It leaves out where the files are and when they were written, which differ between hosts."""
    total = blake2b(digest_size=16)
    for file in sorted(_files(path)):
        total.update(bytes(file.relative_to(path.parent)) + b"\0" + file.read_bytes())
    return total.hexdigest()


def _files(path: Path) -> Iterator[Path]:
    found = [path]
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name[0] != "." and name not in _NOT_CODE]
        found += (Path(folder, name) for name in names if name.endswith(_SUFFIXES))
    return (file for file in found if file.is_file() and os.access(file, os.R_OK))
