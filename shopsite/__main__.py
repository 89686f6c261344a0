"""The entry point of `manage.py`, the `shopsite` script and `python -m shopsite`."""

import os
import sys

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shopsite.settings")
    try:
        # Left to Django, a refused setting would surface as "Unknown command: 'serve'".
        settings.INSTALLED_APPS  # noqa: B018
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    execute_from_command_line()


if __name__ == "__main__":
    main()
