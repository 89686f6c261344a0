"""The helper's imports flow one way, and never lead to the site around it."""

import ast
from importlib.util import resolve_name

import pytest

from tests.servers import ROOT

# Each may import only those after it. The rest of the helper's top level may import any.
LAYERS = [
    *("management", "operating", "sources", "counting", "reads", "changes", "engine", "redis"),
    *("errors", "conf", "digest", "clock"),
]
OUTSIDE_THE_LAYERS = {"migrations", "watching"}

FILES = sorted((ROOT / "shops/cache").rglob("*.py"))


def imports_of(file):
    """The full name of all that it imports, inside functions too."""
    package = ".".join(file.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imports_in(layer):
    """Each (file, name) for a folder or module of the helper, or for all of it."""
    for file in FILES:
        path = file.relative_to(ROOT / "shops/cache")
        if layer in {None, path.parts[0].removesuffix(".py")}:
            yield from ((str(path), name) for name in imports_of(file))


def under(name, *packages):
    return f"{name}.".startswith(tuple(f"{package}." for package in packages))


def test_every_folder_has_its_place():
    folders = {file.relative_to(ROOT).parts[2] for file in FILES if file.parent.name != "cache"}

    assert folders - set(LAYERS) == OUTSIDE_THE_LAYERS


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    allowed = [f"shops.cache.{each}" for each in LAYERS[LAYERS.index(layer) :]]
    found = list(imports_in(layer))

    assert found
    assert not [
        (f, name) for f, name in found if under(name, "shops") and not under(name, *allowed)
    ]


def test_the_helper_imports_neither_a_shop_nor_the_site():
    ours = "shops", "shopsite", "tests", "benchmarks"

    assert not [
        (file, name)
        for file, name in imports_in(None)
        if under(name, *ours) and not under(name, "shops.cache")
    ]


def test_the_engine_imports_no_sql_http_or_redis_library():
    libraries = "django", "rest_framework", "sqlglot", "psycopg", "sqlite3", "redis", "django_redis"

    assert not [(file, name) for file, name in imports_in("engine") if under(name, *libraries)]
