from library.serializers import BookSerializer
from shops.cache import ModelCache

book_cache = ModelCache(BookSerializer, related=["reviews"])
