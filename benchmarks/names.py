"""The contenders, and what every database is seeded with."""

OURS = "shopsite"
NO_CACHE = "no cache"
RECIPE = "recipe"
DOGPILE = "dogpile"
CACHEOPS = "cacheops"
CACHALOT = "cachalot"
CACHE_PAGE = "cache_page"
BARE_UPDATE = "conditional UPDATE"
ROW_LOCK = "select_for_update"
# These two are routes on the server with no cache.
EMPTY = "empty view"
STOCK = "stock DRF view"

# Those that can cache a list.
SITE_CACHES = [CACHEOPS, CACHALOT, CACHE_PAGE]

CATEGORIES, AREAS = 50, 30
BUYERS = 1500
ADMIN = BUYERS + 1  # A user's id is also their API token.
PASSWORD = "for throwaway servers on loopback"


def opening(pk):
    """How a right answer for this shop begins."""
    return b'{"id":%d,"external_id":null,"name":"Shop %d",' % (pk, pk)


class WrongAnswer(Exception):
    """Ends a section, so that no figure counts an error."""
