"""The runnable site: settings, URLs, serving and the private Redis."""

import os

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shopsite.settings")
