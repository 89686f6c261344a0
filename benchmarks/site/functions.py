"""Jobs that time cached functions. The argument only tells entries apart."""

import gc
from time import perf_counter

from benchmarks.names import WrongAnswer
from benchmarks.site.caching import cached_function
from shops.models import Shop

ROWS = 997  # With the three tags that every such entry has, the most that one may have.


def one_row():
    return Shop.objects.filter(pk=1)


def many_rows():
    return Shop.objects.filter(pk__in=range(1, ROWS + 1))


def whole_table():
    return Shop.objects.order_by("pk")


@cached_function(lambda _: [one_row()])
def small(_):
    return one_row().values("id", "name", "rating").get()


@cached_function(lambda _: [many_rows()])
def many_tags(_):
    return many_rows().count()


@cached_function(lambda _: [whole_table()])
def large(_):
    return list(whole_table().values("id", "name", "address", "area", "open_hours")[:ROWS])


FUNCTIONS = {
    "small": (small, lambda value: value["name"] == "Shop 1"),
    "many_tags": (many_tags, lambda value: value == ROWS),
    "large": (large, lambda value: len(value) == ROWS),
}


def mean_us(name, arguments):
    """The mean, which unlike the median includes the polls that only some hits pay for."""
    function, is_right = FUNCTIONS[name]
    gc.freeze()  # Or one contender's turn would pay for a collection of all of Django.
    begun = perf_counter()
    for argument in arguments:
        if not is_right(value := function(argument)):
            raise WrongAnswer(f"{name}({argument}) was {value!r:.200}.")
    return (perf_counter() - begun) / len(arguments) * 1e6
