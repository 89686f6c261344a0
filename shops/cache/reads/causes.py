"""Why a load is not stored, and what would cure it."""


class Routine(str):
    """A cause that needs no cure, and so is not logged."""


NOT_A_READ = "It writes, locks rows or changes its session. Move that out of the cached code."
UNPARSED = "Its SQL could not be parsed. Use the ORM, or simpler SQL."
FAILED_QUERY = "It went on after a query had failed. Mend the query."
NO_CATALOG = "The database's triggers could not be looked up. See the cache's log."
DJANGO_CACHE = (
    "It reads Django's cache, which hides queries. Stop that, or give it a lifetime of its own "
    "to accept answers of that age."
)
NESTED_FAILURE = "It went on after a cached call had failed. Let that error through."


def other_cache(app: str) -> str:
    return (
        f"{app} is installed, and its hits hide queries. Take it out of INSTALLED_APPS, or give "
        "this a lifetime of its own to accept answers of that age."
    )


def other_database(alias: str, own: str) -> str:
    return (
        f"It reads the database {alias!r}, but is cached for {own!r}. Read only the one that "
        "takes the writes, and name it in `using`."
    )


def impure(name: str) -> str:
    return (
        f"Its SQL uses {name}, which is not known to give the same result each time. If it does, "
        'add it to SHOP_CACHE["PURE_FUNCTIONS"].'
    )


def unwatched(table: str, model_label: str) -> str:
    if not model_label:
        return f"It reads {table}, which no model has, so it cannot be watched. Give it a model."
    return (
        f'It reads {table}, which is not watched. Add "{model_label}" to SHOP_CACHE["WATCH"], '
        "and run `manage.py migrate`."
    )


def unguarded(table: str) -> str:
    return f"It reads {table}, whose triggers are missing or changed. Run `manage.py migrate`."


def unwatchable(table: str, obstacle: str) -> str:
    return f"It reads {table}, which {obstacle}. Only code that avoids it can be cached."
