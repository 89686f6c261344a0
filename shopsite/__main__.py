"""The entry point of `manage.py`, the `shopsite` script and `python -m shopsite`."""

import os
import sys
import tomllib
from importlib import metadata

from django.core.management import execute_from_command_line

from shopsite.environment import IS_CHECKOUT, PACKAGE, SetupError


def version() -> str:
    if IS_CHECKOUT:
        return tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["project"]["version"]
    return metadata.version("shopsite")


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):
        print(version())
        return
    if os.environ["DJANGO_SETTINGS_MODULE"] != "shopsite.settings":
        # An installed script, unlike manage.py, would not look for that module where it is run.
        sys.path.append(os.getcwd())
    try:
        execute_from_command_line()
    except SetupError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
