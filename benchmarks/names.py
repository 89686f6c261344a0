"""The contenders, and what every database is seeded with."""

OURS = "shopsite"
EMPTY = "empty view"
STOCK = "stock DRF view"
NO_CACHE = "no cache"
RECIPE = "recipe"
GET_OR_SET = "get_or_set"
CACHEOPS = "cacheops"
DOGPILE = "dogpile"
LOOKING_RECIPE = "recipe, looking first"
ROW_LOCK = "select_for_update"

CACHES = [RECIPE, GET_OR_SET, CACHEOPS, DOGPILE]
PEERS = [NO_CACHE, *CACHES]

BUYERS = 5000
ADMIN = BUYERS + 1  # A user's id is also their API token.
METRICS_TOKEN = "throwaway"


def opening(pk):
    """How a right answer for this shop begins."""
    return b'{"id":%d,"name":"Shop %d",' % (pk, pk)


class WrongAnswer(Exception):
    """Ends a section, so that no figure counts an error."""
