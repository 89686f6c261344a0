import os

from django.core.asgi import get_asgi_application

from shopsite.pool import use_pool

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shopsite.settings")
application = get_asgi_application()
use_pool()
