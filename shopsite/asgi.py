from django.core.asgi import get_asgi_application

from shopsite.postgresql.pool import use_pool

application = get_asgi_application()
use_pool()
