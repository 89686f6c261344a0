import pytest

from shops.cache import deferred_invalidation
from tests.zoo import declarations as caches
from tests.zoo.declarations import book_cache
from tests.zoo.factories import AuthorFactory, BookFactory
from tests.zoo.fixtures import is_hit, update
from tests.zoo.models import (
    Animal,
    Author,
    Bird,
    Book,
    Chip,
    Country,
    Egg,
    House,
    Keeper,
    Pen,
    Review,
    Shift,
    Sign,
    Site,
    Species,
    Star,
    Tag,
    Tank,
)

pytestmark = pytest.mark.usefixtures("zoo")


def test_a_foreign_key(changes):
    book, other = BookFactory(), AuthorFactory(name="Eliot")
    changes(
        book_cache,
        book.pk,
        update(book.author, name="Jane Austen"),
        update(book, author=other),
        update(other, name="George Eliot"),
        other.delete,
    )


def test_a_write_leaves_the_rows_that_do_not_embed_it_cached():
    book, other = BookFactory.create_batch(2)
    book_cache.get_many([book.pk, other.pk])
    update(book.author, name="Eliot")()
    Review.objects.create(book=book, stars=5)
    book.tags.create(name="novel")
    assert list(map(is_hit, book_cache.get_many([book.pk, other.pk]))) == [False, True]


def test_a_reverse_relation(changes):
    book = BookFactory()
    review = Review(book=book, stars=1)
    changes(book_cache, book.pk, review.save, update(review, stars=2), review.delete)


def test_a_row_that_moves_changes_both_parents(changes):
    first, second = BookFactory.create_batch(2)
    review = Review.objects.create(book=first, stars=1)
    for parent in (first, second):
        changes(book_cache, parent.pk, update(review, book=second), update(review, book=first))


def test_a_many_to_many(changes):
    book, tag = BookFactory(), Tag.objects.create(name="novel")
    changes(
        book_cache,
        book.pk,
        lambda: book.tags.add(tag),
        update(tag, name="romance"),
        book.tags.clear,
        lambda: tag.book_set.add(book),
        tag.delete,
    )


def test_a_many_to_many_from_its_other_end(changes):
    book, tag = BookFactory(), Tag.objects.create(name="novel")
    changes(
        caches.tag_cache,
        tag.pk,
        lambda: book.tags.add(tag),
        update(book, title="Persuasion"),
        book.author.delete,
    )


def test_a_through_model(changes):
    leo, cleo = Animal.objects.create(name="Leo"), Animal.objects.create(name="Cleo")
    ann, bob = Keeper.objects.create(name="Ann"), Keeper.objects.create(name="Bob")
    shift = Shift(animal=leo, keeper=ann)
    changes(
        caches.animal_cache,
        leo.pk,
        shift.save,
        update(shift, day="Friday"),
        update(shift, keeper=bob),
        update(bob, name="Robert"),
        update(shift, animal=cleo),
    )


def test_three_hops_forwards(changes):
    review = Review.objects.create(book=BookFactory(), stars=1)
    country = Country.objects.create(name="England")
    changes(
        caches.review_cache,
        review.pk,
        update(review.book.author, country=country),
        update(country, name="Wales"),
        country.delete,
    )


def test_two_hops_backwards(changes):
    country = Country.objects.create(name="England")
    author = AuthorFactory(country=country)
    book = Book(author=author, title="Emma")
    changes(
        caches.country_cache,
        country.pk,
        book.save,
        update(book, title="Persuasion"),
        update(book, author=AuthorFactory()),
        lambda: Author.objects.update(country=None),
    )


def test_a_foreign_key_to_another_field_than_the_primary_key(changes):
    pen = Pen.objects.create(code="north")
    leo = Animal.objects.create(name="Leo", pen=pen)
    changes(caches.animal_cache, leo.pk, update(pen, name="North"))
    changes(caches.pen_cache, pen.pk, update(leo, name="Cleo"), update(leo, pen=None))


def test_a_foreign_key_to_a_string(changes):
    species = Species.objects.create(name="sea lion")
    leo = Animal.objects.create(name="Leo", species=species)
    changes(caches.animal_cache, leo.pk, update(species, note="swims"))
    changes(caches.species_cache, species.pk, update(leo, name="Cleo"), leo.delete)


def test_relations_of_a_model_to_itself(changes):
    ann, bob = Keeper.objects.create(name="Ann"), Keeper.objects.create(name="Bob")
    cache = caches.keeper_cache
    changes(cache, ann.pk, update(bob, boss=ann), update(bob, name="Robert"))
    changes(cache, bob.pk, update(ann, name="Anne"), update(bob, boss=None))
    changes(cache, bob.pk, lambda: ann.friends.add(bob), update(ann, name="Annie"), ann.delete)


def test_a_one_to_one_from_both_ends(changes):
    leo = Animal.objects.create(name="Leo")
    chip = Chip(animal_id=leo.pk, number=1)
    changes(caches.animal_cache, leo.pk, chip.save, update(chip, number=2))
    changes(caches.chip_cache, leo.pk, update(leo, name="Cleo"), leo.delete)


def test_multi_table_inheritance(changes):
    pen, ann = Pen.objects.create(code="north"), Keeper.objects.create(name="Ann")
    bird = Bird.objects.create(name="Polly")
    parent = Animal.objects.get()
    changes(
        caches.bird_cache,
        bird.pk,
        update(parent, name="Molly"),
        update(bird, wingspan=30),
        update(parent, pen=pen),
        update(pen, name="North"),
        lambda: parent.keepers.add(ann),
        update(ann, name="Anne"),
    )
    changes(caches.animal_cache, bird.pk, update(bird, wingspan=40))
    changes(caches.egg_cache, Egg.objects.create(mother=bird).pk, update(parent, name="Dolly"))


def test_a_proxy_and_its_model_have_their_own_payloads_and_share_their_writes(changes):
    leo = Animal.objects.create(name="Leo")
    changes(caches.star_cache, leo.pk, update(leo, name="Cleo"))
    changes(caches.animal_cache, leo.pk, lambda: Star.objects.update(name="Theo"))
    assert caches.star_cache.get(leo.pk).data == {"name": "Theo"}


def test_stock_fields_render_as_in_drf_and_the_default_manager_hides_rows(changes):
    sign = Sign(pk=1, keeper=Keeper.objects.create(name="Ann"), extra={"名": [1.5, None]})
    changes(caches.sign_cache, 1, sign.save, update(sign, cost=2), update(sign, hidden=True))


def test_load_gives_the_cached_etag():
    book = BookFactory()
    Review.objects.create(pk=2, book=book, stars=2)  # First in a PostgreSQL table.
    first = Review.objects.create(pk=1, book=book, stars=3)
    assert book_cache.load(book.pk).etag == book_cache.get(book.pk).etag
    assert book_cache.get(book.pk).data["stars"] == [3, 2]
    first.delete()
    assert book_cache.load(book.pk).data["stars"] == [2]


def test_load_neither_reads_nor_fills_the_cache():
    book = BookFactory(title="Old")
    book_cache.load(book.pk)
    assert book_cache.get(book.pk).source == "rebuilt"
    with deferred_invalidation():
        Book.objects.update(title="New")
        assert book_cache.load(book.pk).data["title"] == "New"
    assert book_cache.load(0).body is book_cache.load("no id").body is None


def test_a_batch_costs_one_query_and_one_for_each_list(django_assert_num_queries):
    books = BookFactory.create_batch(20)
    with django_assert_num_queries(3):
        assert all(entry.body for entry in book_cache.get_many(book.pk for book in books))


def test_a_cascade_from_a_table_that_is_not_watched(changes):
    home, laundry = Site.objects.create(), Site.objects.create()
    tank = Tank.objects.create(house=House.objects.create(site=home), cleaned_at=laundry)
    changes(caches.tank_cache, tank.pk, laundry.delete, home.delete)
