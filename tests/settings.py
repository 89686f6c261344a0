"""The site's settings, pointed at throwaway servers by the variables that tests.harness sets."""

import sys
from copy import deepcopy

from shopsite.settings import *  # noqa: F403
from shopsite.settings import DATABASES, INSTALLED_APPS, MIDDLEWARE, SHOP_CACHE

# No test_ prefix, so that a child process finds the test's rows through the same DATABASE_URL.
DATABASES["default"]["TEST"] = {"NAME": DATABASES["default"]["NAME"]}
del SHOP_CACHE["IDLE_S"]  # The cache's connections must close before that database is dropped.

if "pytest" in sys.modules:  # The sites that tests start stay as they are shipped.
    MIDDLEWARE.remove("shops.expiry.start_with_the_server")  # A test client is no server.
    INSTALLED_APPS.insert(0, "tests.zoo")
    # Made only if a test names it in its django_db mark.
    _second = {"NAME": DATABASES["default"]["NAME"] + "_second"}
    DATABASES["second"] = deepcopy(DATABASES["default"]) | _second | {"TEST": _second}

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Otherwise each test client scans every static file.
