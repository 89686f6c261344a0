import uuid

import pytest

from tests.zoo.declarations import animal_cache, book_cache, species_cache
from tests.zoo.factories import BookFactory
from tests.zoo.fixtures import is_hit
from tests.zoo.models import Animal, Species

pytestmark = pytest.mark.usefixtures("zoo")

AWKWARD = ["", " ", "a b", "A B", "a%20b", "{a}", "*", "a:b", "it's", "a\nb", "熊猫", "1", "01"]


def test_every_spelling_of_an_integer_is_one_entry():
    BookFactory(pk=2)
    entries = [book_cache.get(each) for each in [2, "2", "002", "+2", " 2 "]]
    assert list(map(is_hit, entries)) == [False, True, True, True, True]


def test_every_spelling_of_a_uuid_is_one_entry():
    pk = Animal.objects.create(name="Leo").pk
    entries = [animal_cache.get(each) for each in [pk, pk.hex, str(pk).upper(), f" {pk}\n"]]
    assert list(map(is_hit, entries)) == [False, True, True, True]


def test_a_uuid_row_is_seen_when_created_changed_and_deleted(changes):
    pk = uuid.uuid4()
    changes(
        animal_cache,
        pk,
        lambda: Animal.objects.create(pk=pk, name="Leo"),
        lambda: Animal.objects.update(name="Cleo"),
        lambda: Animal.objects.all().delete(),
    )


def test_each_awkward_string_is_its_own_entry_and_is_invalidated_alone():
    Species.objects.bulk_create(Species(name=name) for name in AWKWARD)
    assert [entry.data["name"] for entry in species_cache.get_many(AWKWARD)] == AWKWARD
    for name in AWKWARD:
        Species.objects.filter(pk=name).update(note="changed")
        entries = dict(zip(AWKWARD, species_cache.get_many(AWKWARD), strict=True))
        assert entries[name].data["note"] == "changed"
        assert [key for key, entry in entries.items() if entry.source == "rebuilt"] == [name]


def test_what_cannot_be_an_id_is_named_and_reads_as_missing_with_nothing_stored():
    for cache, values in [
        (book_cache, ["x", "1.0", "", None, True, 2**63, "9" * 5000]),
        (animal_cache, ["x", 1, None, "\0"]),
        (species_cache, [None, "a\0", "\ud800", "x" * 1001]),
    ]:
        for value in values:
            with pytest.raises(ValueError, match=f"is not an id of {cache.label}"):
                cache.parse_id(value)
            assert (cache.get(value).body, cache.get(value).source) == (None, "bypass")
