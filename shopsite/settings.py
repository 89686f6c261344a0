"""The site's settings. docs/settings.md lists the environment variables that they read."""

from datetime import timedelta

from corsheaders.defaults import default_headers

from shopsite import environment, private_redis
from shopsite.database import database_settings
from shopsite.redis_url import cache_settings

if environment.text("DATABASE_URL") and not environment.text("REDIS_URL"):
    raise environment.SetupError(
        "DATABASE_URL is set, so REDIS_URL must be too: every server on a database needs the "
        "same Redis, and two private Redises over one database would go stale."
    )
PRIVATE_REDIS_URL = "" if environment.text("REDIS_URL") else private_redis.url()
CACHES = {"default": cache_settings(environment.text("REDIS_URL") or PRIVATE_REDIS_URL)}
DATABASES = {"default": database_settings(environment.text("DATABASE_URL"))}
SHOP_CACHE = {
    "WATCH": ["auth", "authtoken"],  # Beside the shops, categories and offers of shops/caches.py.
    "PURE_FUNCTIONS": ["shops_fold"],
    "DEFAULT_MODEL": "shops.Shop",
    "METRICS_TOKEN": environment.text("METRICS_TOKEN"),
    "IDLE_S": 60,  # Or the first read after each lull would have to connect.
}

DEBUG = environment.flag("SHOPSITE_DEBUG")
SECRET_KEY = environment.text("SECRET_KEY") or environment.generated_secret_key()
ALLOWED_HOSTS = environment.items("ALLOWED_HOSTS") or ["127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = environment.origins("CSRF_TRUSTED_ORIGINS")
SIGNUP_OPEN = environment.flag("SHOPSITE_SIGNUP")

if environment.flag("SHOPSITE_HTTPS"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^(healthz|metrics)/?$"]  # Probes and scrapers bypass the proxy.
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains, and preloading it, bind hosts that this site does not own.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

INSTALLED_APPS = [
    "shopsite",
    "shops",
    "shops.cache",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_filters",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
    "rest_framework.authtoken",
]

MIDDLEWARE = [
    "shops.cache.middleware.RecordReads",
    "shopsite.handlers.skip_page_middleware",
    "shopsite.metrics.count_requests",
    "shopsite.middleware.cache_control",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "shopsite.middleware.Common",
    "shopsite.middleware.honour_ticket",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "shopsite.middleware.DatabaseOutage",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "shops.expiry.start_with_the_server",
    "axes.middleware.AxesMiddleware",
]
# The API takes tokens and no cookies, so these are left out for /api/. Any other runs there.
NOT_ON_THE_API = [
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "axes.middleware.AxesMiddleware",
]

CORS_ALLOWED_ORIGINS = environment.origins("CORS_ORIGINS")
CORS_URLS_REGEX = r"^/api/"
CORS_ALLOW_HEADERS = [*default_headers, "idempotency-key", "if-match", "if-none-match"]
CORS_EXPOSE_HEADERS = ["Cache-Status", "ETag", "Idempotent-Replayed", "Location", "Retry-After"]
if CORS_ALLOWED_ORIGINS:
    before = MIDDLEWARE.index("shopsite.middleware.Common")
    MIDDLEWARE.insert(before, "corsheaders.middleware.CorsMiddleware")

ROOT_URLCONF = "shopsite.urls"
WSGI_APPLICATION = "shopsite.wsgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# Once installed, they are in the app's own fixtures folder, which Django finds by itself.
FIXTURE_DIRS = [environment.fixtures_dir()] if environment.IS_CHECKOUT else []
TIME_ZONE = environment.time_zone("TIME_ZONE")
FORMAT_MODULE_PATH = "shopsite.formats"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # Served from the installed apps, with no collectstatic step.

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "shops.accounts.RehashKeepingTheToken",
    "shops.callers.CachedPermissions",
    "django.contrib.auth.backends.ModelBackend",
]
# Wrong passwords count against the caller's address alone, so nobody can lock another user out.
AXES_LOCKOUT_PARAMETERS = ["ip_address"]
AXES_CLIENT_IP_CALLABLE = "shops.accounts.caller_address"
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_ENABLE_RETRY_AFTER_HEADER = True
AXES_LOCKOUT_TEMPLATE = "shops/locked_out.html"
# What it must not store. The address is left out of this list, so that the log shows it.
AXES_SENSITIVE_PARAMETERS = ["username", "old_password", "new_password1", "new_password2"]
AXES_DISABLE_ACCESS_LOG = True
AXES_VERBOSE = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "filters": {
        "only_exceptions": {"()": "shopsite.log.OnlyExceptions"},
        "no_traceback": {"()": "shopsite.log.NoTraceback"},
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "INFO"},
        "django.request": {"level": "ERROR", "filters": ["only_exceptions"]},
        "django.security.DisallowedHost": {"filters": ["no_traceback"]},
        "psycopg": {"level": "ERROR"},  # Its pool warns at each attempt to reconnect.
        "shops": {"level": "INFO"},
    },
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["shops.api.authentication.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": [
        "rest_framework.permissions.DjangoModelPermissionsOrAnonReadOnly"
    ],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_PAGINATION_CLASS": "shops.api.pagination.KeysetPagination",
    "DEFAULT_PARSER_CLASSES": [
        "shops.api.parsers.JSONParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "EXCEPTION_HANDLER": "shops.api.errors.exception_handler",
    "COERCE_DECIMAL_TO_STRING": False,
    "NUM_PROXIES": environment.count("SHOPSITE_PROXIES", int(environment.flag("SHOPSITE_HTTPS"))),
}

SPECTACULAR_SETTINGS = {
    "TITLE": "shopsite",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "PARSER_WHITELIST": ["shops.api.parsers.JSONParser"],
    "POSTPROCESSING_HOOKS": [
        "drf_spectacular.hooks.postprocess_schema_enums",
        "shops.api.schema.complete_components",
    ],
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}
