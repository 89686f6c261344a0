"""The entry point of `manage.py`, the `shopsite` script and `python -m shopsite`."""

import sys

from django.core.management import execute_from_command_line

from shopsite.environment import SetupError


def main() -> None:
    try:
        execute_from_command_line()
    except SetupError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
