from library.caches import book_cache
from library.factories import BookFactory
from library.services import lend


def test_lending_under_the_mutex_shows_at_once(transactional_db):
    pk = BookFactory(copies=1).pk
    assert book_cache.get(pk).data["copies"] == 1
    assert [lend(pk), lend(pk)] == [True, False]
    assert book_cache.get(pk).data["copies"] == 0
